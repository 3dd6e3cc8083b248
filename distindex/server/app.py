"""The routes. A request names an image only by its id in the index, and never by a path or URL."""

import asyncio
import queue
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from ..errors import DistindexError, UnreadableImageError
from ..images.decode import upright_size
from ..images.queries import parse_box
from ..images.records import Row
from ..images.stored import StoredUnit, read_stored
from ..images.thumbnails import thumbnail
from ..search.rerankers import check_names
from .guards import guard, read_upload, token_check
from .service import Service
from .snapshot import Question

CACHED_THUMBNAILS = 1024
IMAGE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"image/*": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class Options(BaseModel):
    k: int = Field(default=10, ge=1, le=1000)
    rerank: list[Literal["none", "qe", "graph", "geometric"]] = Field(default=[], max_length=3)
    box: str | None = Field(default=None, description="X1,Y1,X2,Y2 of the upright image")
    box_unit: Literal["pixels", "fractions"] = "pixels"


class ByIdOptions(Options):
    id: str


class Result(BaseModel):
    id: str
    score: float
    columns: dict[str, Any]


class Results(BaseModel):
    results: list[Result]


def create_app(service: Service, token: str | None, most_upload_bytes: int) -> FastAPI:
    # The interactive docs are off, since they load scripts from other hosts.
    app = FastAPI(title="distindex", docs_url=None, redoc_url=None)
    private = APIRouter(dependencies=[Depends(token_check(token))] if token else [])

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @private.get("/info")
    async def info() -> dict[str, int]:
        manifest = service.snapshot.session.manifest
        return {
            "images": manifest.images,
            "shards": len(manifest.shards),
            "manifest": manifest.number,
        }

    @private.post("/search", openapi_extra=IMAGE_BODY)
    async def search_by_upload(request: Request, options: Annotated[Options, Query()]) -> Results:
        """The request's body is the image file."""
        return await _search(service, await read_upload(request, most_upload_bytes), options)

    @private.get("/search")
    async def search_by_id(options: Annotated[ByIdOptions, Query()]) -> Results:
        return await _search(service, await run_in_threadpool(_row, service, options.id), options)

    @lru_cache(CACHED_THUMBNAILS)
    def picture(fields: Sequence[tuple[str, Any]], size: int) -> bytes:
        settings = service.snapshot.session.config.images
        if not (jpeg := thumbnail(StoredUnit([dict(fields)], settings), settings, size)):
            raise HTTPException(410, "The image's source is gone or has changed.")
        return jpeg

    @private.get(
        "/thumbnail", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
    )
    def indexed_image(id: str, size: Annotated[int, Query(ge=16, le=1024)] = 256) -> Response:
        return Response(picture(tuple(_row(service, id).items()), size), media_type="image/jpeg")

    @app.exception_handler(DistindexError)
    @app.exception_handler(UnreadableImageError)
    def explain(request: Request, error: Exception) -> Response:
        return JSONResponse({"detail": f"The query cannot be searched for: {error}"}, 422)

    app.include_router(private)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    guard(app, loopback_only=not token)
    return app


def _row(service: Service, image_id: str) -> Row:
    if not (row := service.snapshot.row(image_id)):
        raise HTTPException(404, "The index has no image of that id.")
    return row


async def _search(service: Service, image: bytes | Row, options: Options) -> Results:
    config, chain = service.snapshot.session.config, tuple(check_names(options.rerank))
    if config.of_vectors and (isinstance(image, bytes) or options.box or "geometric" in chain):
        raise DistindexError("the index holds vectors and no images, so search it by id alone.")
    box = parse_box(options.box) if options.box else None
    if box and options.box_unit == "fractions":
        data = (
            image
            if isinstance(image, bytes)
            else await run_in_threadpool(read_stored, image, config.images)
        )
        height, width = await run_in_threadpool(upright_size, data, config.images)
        box = box[0] * width, box[1] * height, box[2] * width, box[3] * height
    try:
        answer = await asyncio.wrap_future(service.ask(Question(image, options.k, chain, box)))
    except queue.Full:
        raise HTTPException(503, "Too many queries are waiting.", {"Retry-After": "1"}) from None
    except DistindexError as error:
        raise HTTPException(503, str(error)) from error
    if answer is None:
        raise HTTPException(404, "That image has just left the index.")
    if answer.error:
        raise UnreadableImageError(f"{answer.error}.")
    return Results(
        results=[
            Result(id=hit.id, score=hit.score, columns=dict(hit.columns)) for hit in answer.results
        ]
    )
