// The ways to change a browser's own functions. Each does nothing where the browser has none.

function changeMethod(owner, name, change) {
  if (typeof owner?.[name] !== "function") return;
  owner[name] = new Proxy(owner[name], {
    apply: (method, self, values) => change((...given) => method.apply(self, given), values, self),
  });
}

function changeArgument(owner, name, index, change) {
  changeMethod(owner, name, (call, values, self) => {
    if (values[index] != null) values[index] = change(values[index], self);
    return call(...values);
  });
}

function changeConstructor(scope, name, change) {
  if (!scope[name]) return;
  scope[name] = new Proxy(scope[name], {
    construct: (type, values, target) => Reflect.construct(type, change(...values), target),
  });
  if (scope[name].prototype.constructor.name === name) {
    scope[name].prototype.constructor = scope[name];
  }
}

function changeProperty(owner, name, { get, set }) {
  const native = owner && Object.getOwnPropertyDescriptor(owner, name);
  if (!native?.configurable) return;
  const changed = { ...native };
  if (get) changed.get = function () { return get(native.get.call(this), this); };
  if (set) changed.set = function (value) { native.set.call(this, set(value, this)); };
  Object.defineProperty(owner, name, changed);
}
