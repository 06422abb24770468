// Scripts see the time of the capture, running on from there. `shift` is in milliseconds.

function setClock(scope, shift) {
  const Native = scope.Date;
  const realNow = Native.now;
  const now = () => realNow() + shift;
  Native.now = now;
  scope.Date = Native.prototype.constructor = new Proxy(Native, {
    apply: () => new Native(now()).toString(),
    construct: (type, values, target) =>
      Reflect.construct(type, values.length ? values : [now()], target),
  });

  const format = scope.Intl.DateTimeFormat.prototype;
  changeProperty(format, "format", { get: (call) => (date = now()) => call(date) });
  changeMethod(format, "formatToParts", (call, [date = now()]) => call(date));
  changeProperty(scope.Performance.prototype, "timeOrigin", { get: (time) => time + shift });

  const Now = scope.Temporal?.Now;
  if (!Now) return;
  Now.instant = () => scope.Temporal.Instant.fromEpochMilliseconds(now());
  Now.zonedDateTimeISO = (zone = Now.timeZoneId()) => Now.instant().toZonedDateTimeISO(zone);
  for (const kind of ["DateTime", "Date", "Time"]) {
    Now[`plain${kind}ISO`] = (zone) => Now.zonedDateTimeISO(zone)[`toPlain${kind}`]();
  }
}
