PYTHON ?= python3
CONFIG ?= fisher
BIN := .venv/bin
INSTALLED := .venv/installed

# Photographs that scikit-image ships, unless IMAGES names a folder.
SHIPPED := astronaut.png brick.png camera.png chelsea.png clock_motion.png coffee.png coins.png \
	grass.png gravel.png hubble_deep_field.jpg moon.png motorcycle_left.png retina.jpg rocket.jpg
IMAGES ?= demo/photos

.PHONY: setup demo test lint

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e '.[dev]'
	@# Without the weights, the tests of DINOv2 are skipped and everything else works.
	-$(BIN)/python -c 'from distindex import config; \
		from distindex.features.weights import weights_file; weights_file(config.Dinov2Settings())'
	touch $@

demo/photos: | $(INSTALLED)
	mkdir -p $@
	cd "$$($(BIN)/python -c 'import skimage.data; print(skimage.data.__path__[0])')" && \
		cp $(SHIPPED) "$(CURDIR)/$@"

demo: $(INSTALLED) $(filter demo/photos,$(IMAGES))
	$(BIN)/distindex build "$(IMAGES)" --index demo/index --config $(CONFIG) --shards 2 --overwrite
	$(BIN)/distindex evaluate demo/index --truth copies --out demo/report

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
