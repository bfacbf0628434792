// Listens to the events that ava's own reporters get. It has no way to add a reporter.
const path = require("path");
const { pathToFileURL } = require("url");

const BROKEN = /^(hook-failed|uncaught-exception|unhandled-rejection|internal-error|worker-failed|process-exit|missing-ava-import)$/;

module.exports = async (home, journal, narrowed) => {
  const status = await import(pathToFileURL(path.join(home, "lib", "run-status.js")));
  const { prototype } = status.default;
  const { emitStateChange, suggestExitCode } = prototype;

  prototype.emitStateChange = function (event) {
    const { type, testFile, title, err } = event;
    // Titles are unique in a file.
    const note = (outcome, text) => journal.note(testFile, [title], outcome, text, 0);
    if (type === "selected-test") note(event.skip || event.todo ? "skipped" : null);
    if (type === "test-passed") note(event.knownFailing ? "skipped" : "passed");
    if (type === "test-failed") note("failed", problem(err));
    if (testFile && BROKEN.test(type)) journal.note(testFile, [], "failed", problem(err) || type, 0);
    return emitStateChange.call(this, event);
  };

  prototype.suggestExitCode = function (...args) {
    journal.close();
    return narrowed && !this.stats.files ? 0 : suggestExitCode.apply(this, args);
  };
};

function problem(error) {
  if (!error) return "";
  const details = (error.formattedDetails || error.values || []).map((d) => `${d.label} ${d.formatted}`);
  return [error.message, ...details].filter(Boolean).join("\n");
}
