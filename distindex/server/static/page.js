const RESULTS = 24;
const SMALLEST_BOX = 0.02;
const $ = (id) => document.getElementById(id);

let query = null; // {file} or {id}
let box = null; // left, top, right and bottom, as fractions
let running = new AbortController();

async function ask(path, parameters, options = {}) {
  const headers = sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {};
  const response = await fetch(`${path}?${new URLSearchParams(parameters)}`, { headers, ...options });
  if (response.ok) return response;
  $("login").hidden = response.status !== 401;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `The server answered ${response.status}.`);
}

function say(text, isError = false) {
  $("status").textContent = text;
  $("status").classList.toggle("error", isError);
}

function show(image, blob) {
  image.onload = () => URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(blob);
}

async function showIndexed(image, id, size, signal) {
  try {
    show(image, await (await ask("thumbnail", { id, size }, { signal })).blob());
  } catch {
    image.alt = "No picture";
  }
}

function card({ id, score, columns }, signal) {
  const button = $("result").content.firstElementChild.cloneNode(true);
  const [image, number, name, details] = button.children;
  number.textContent = score.toFixed(3);
  name.textContent = button.title = id;
  const filled = Object.entries(columns).filter(([, value]) => value !== null);
  details.textContent = filled.map(([column, value]) => `${column}: ${value}`).join(", ");
  button.onclick = () => choose({ id });
  showIndexed(image, id, 320, signal);
  return button;
}

async function search() {
  if (!query) return;
  running.abort();
  const { signal } = (running = new AbortController());
  const parameters = { k: RESULTS, rerank: $("rerank").value, ...(box && { box, box_unit: "fractions" }) };
  const started = performance.now();
  $("results").ariaBusy = true;
  say("Searching…");
  try {
    const response = query.file
      ? await ask("search", parameters, { method: "POST", body: query.file, signal })
      : await ask("search", { id: query.id, ...parameters }, { signal });
    const { results } = await response.json();
    $("results").replaceChildren(...results.map((result) => card(result, signal)));
    const took = Math.round(performance.now() - started);
    say(`${results.length} results for ${query.id ?? query.file.name} in ${took} ms`);
  } catch (error) {
    if (signal.aborted) return;
    $("results").replaceChildren();
    say(error.message, true);
  }
  $("results").ariaBusy = false;
}

function drawBox(edges) {
  $("box").hidden = $("whole").hidden = !edges;
  if (!edges) return;
  const [left, top, right, bottom] = edges.map((edge) => 100 * edge);
  $("box").style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
}

function choose(chosen) {
  query = chosen;
  drawBox((box = null));
  $("stage").hidden = true; // until it loads, which a format that the browser lacks never does
  search();
  if (chosen.file) show($("preview"), chosen.file);
  else showIndexed($("preview"), chosen.id, 800, running.signal);
  scrollTo(0, 0);
}

function chooseFile(files) {
  if (files.length) choose({ file: files[0] });
}

function pointOf(event) {
  const { left, top, width, height } = $("preview").getBoundingClientRect();
  const within = (value) => Math.min(Math.max(value, 0), 1);
  return [within((event.clientX - left) / width), within((event.clientY - top) / height)];
}

$("frame").onpointerdown = (start) => {
  const [x, y] = pointOf(start);
  const edgesAt = (event) => {
    const [u, v] = pointOf(event);
    return [Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)];
  };
  $("frame").setPointerCapture(start.pointerId);
  $("frame").onpointermove = (event) => drawBox(edgesAt(event));
  $("frame").onpointerup = (event) => {
    $("frame").onpointermove = $("frame").onpointerup = null;
    const edges = edgesAt(event);
    const isBox = Math.min(edges[2] - edges[0], edges[3] - edges[1]) > SMALLEST_BOX;
    drawBox((box = isBox ? edges : box));
    if (isBox) search();
  };
};

async function greet() {
  try {
    const { images } = await (await ask("info")).json();
    $("size").textContent = `${images.toLocaleString("en")} images`;
    $("login").hidden = true;
  } catch (error) {
    say(sessionStorage.token ? error.message : "This server needs its token.", true);
  }
}

$("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = $("token").value.trim();
  say("");
  greet().then(search);
};
$("whole").onclick = () => {
  drawBox((box = null));
  search();
};
$("preview").addEventListener("load", () => ($("stage").hidden = false));
$("rerank").onchange = search;
$("file").onchange = () => {
  chooseFile($("file").files);
  $("file").value = "";
};
document.onpaste = (event) => chooseFile(event.clipboardData.files);
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dropping", event.type === "dragover");
  if (event.type === "drop") chooseFile(event.dataTransfer.files);
};
greet();
