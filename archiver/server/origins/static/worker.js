// What runs first in a worker.

setClock(self, site.shift);
redirectRequests(self, site.shift);
for (const name of ["href", "search"]) {
  changeProperty(WorkerLocation.prototype, name, { get: (text) => text.replace(WORKER_MARK, "") });
}
changeMethod(WorkerLocation.prototype, "toString", (call) => call().replace(WORKER_MARK, ""));
