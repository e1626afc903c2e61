// Load results and texts. They are scripts, since a page that is opened from disk can load nothing else.

const shards = new Map();
const loadedTexts = new Map();
let newest; // the latest results, which may be newer than those that are drawn
let reloading;

/** Each file of results or texts calls this. */
globalThis.receive = (name, json) => shards.set(name, JSON.parse(json));

function loadShard(src, name) {
  return new Promise((resolve, reject) => {
    const onload = () => (script.remove(), resolve(shards.get(name)));
    const onerror = () => (script.remove(), reject(new Error("A file of this report is missing. Run tryouts report again.")));
    const script = h("script", { src, onload, onerror });
    document.head.append(script);
  });
}

/** Loads a file that keeps its name when it changes, from an address that no cache knows. */
const loadFresh = (path, name) => loadShard(`${path}?${Date.now()}`, name);

/** Loads a file that lies in the store, beside the site and never published with it. Null if there is none. */
const loadLocal = async (name) => (location.protocol === "file:" ? loadFresh(`../tryouts-${name}.js`, name).catch(() => null) : null);

function loadResults() {
  reloading ??= loadFresh("page/results.js", "site").finally(() => (reloading = null));
  return reloading.then((results) => ((newest = results), offerNews()));
}

/** Loads the file of texts that `nameOf` names for a cell. If a refresh has removed it, loads its successor. */
async function loadTexts(cell, nameOf) {
  const load = (name) => remembered(loadedTexts, name, () => loadShard(`texts/${name}.js?${newest.stamp}`, name));
  const loadNewest = () => load(nameOf(newest.cells[cell.task]?.[cell.candidate] ?? cell));
  try {
    if (newest.has_texts) return await load(nameOf(cell)).catch(loadNewest).catch(() => loadResults().then(loadNewest));
  } catch {}
  const advice = "This copy of the report has only the scores. tryouts report writes one that has them.";
  throw Object.assign(new Error(advice), { title: "Prompts and replies were left out" });
}
