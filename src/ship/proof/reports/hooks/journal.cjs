// The journal that one start of a Node runner writes: the same lines as the Python hooks'.
const fs = require("fs");
const path = require("path");

// Taken now, since tests that share this process may replace them.
const { openSync, writeSync } = fs;
const { stringify } = JSON;

// The files that the run is narrowed to, or null.
exports.only = (folder) => {
  const only = JSON.parse(fs.readFileSync(path.join(folder, "only.json"), "utf8"));
  return only && Object.keys(only);
};

exports.open = (folder) => {
  const file = openSync(path.join(folder, "journals", `${Date.now()}000000-${process.pid}.jsonl`), "a");
  let count = 0;
  return {
    note(where, names, outcome, message, key = count++) {
      const text = String(message || "").split(/\n\s+at /)[0].slice(0, 2000);
      writeSync(file, stringify([where, names.join(" > "), key, outcome, text]) + "\n");
    },
    close: () => writeSync(file, '"end"\n'),
  };
};

// The path for a report that the runner writes itself, as `reports/collecting.py` describes.
exports.report = (folder, format) => {
  const stem = path.join(folder, "reports", `${Date.now()}-${process.pid}`);
  fs.writeFileSync(`${stem}.cwd`, process.cwd());
  fs.writeFileSync(`${stem}.${format}`, "");
  return `${stem}.${format}`;
};

// From here on, runners that this process starts are left alone. Gives the folder.
exports.claim = () => {
  const { env } = process;
  const folder = env.SHIP_CASES;
  const bin = path.join(path.dirname(__dirname), "bin");
  delete env.SHIP_CASES;
  env.PATH = (env.PATH || "").split(":").filter((part) => part !== bin).join(":");
  env.NODE_OPTIONS = (env.NODE_OPTIONS || "").replace(`--require "${__dirname}/preload.cjs"`, "").trim();
  if (!env.NODE_OPTIONS) delete env.NODE_OPTIONS;
  return folder;
};
