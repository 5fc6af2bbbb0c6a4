import { element, setChildren, svgElement } from "./dom.js";
import { clockTime, NOTHING } from "./format.js";
import { swatch } from "./widgets.js";

const SIDE = 1000;

/** Lines over time. The legend reads out the latest sample, or the one that the pointer or the arrow keys chose. */
export class Chart {
  #series;
  #format;
  #formatTime;
  #samples = [];
  #chosenTime = null;
  #legend = element("p", { class: "legend", "aria-live": "off" });
  #values = element("div", { class: "value-axis" });
  #times = element("div", { class: "time-axis" });
  #lines = svgElement("g", {});
  #cursor = svgElement("path", { class: "cursor" });

  /** A series has a `label`, a `colour` class, and a `value(sample)` that may be undefined. */
  constructor(title, format, series, formatTime = clockTime) {
    this.#formatTime = formatTime;
    this.#format = format;
    this.#series = series;
    const plot = svgElement(
      "svg",
      {
        viewBox: `0 0 ${SIDE} ${SIDE}`,
        preserveAspectRatio: "none",
        role: "img",
        tabindex: 0,
        "aria-label": `${title}. The arrow keys step through the samples.`,
        onpointermove: (event) => this.#point(event),
        onpointerleave: () => this.#choose(null),
        onkeydown: (event) => this.#step(event),
        onfocus: () => (this.#legend.ariaLive = "polite"),
        onblur: () => {
          this.#legend.ariaLive = "off";
          this.#choose(null);
        },
      },
      svgElement("path", { class: "grid", d: [0, SIDE / 2, SIDE].map((y) => `M0 ${y}H${SIDE}`).join("") }),
      this.#lines,
      this.#cursor,
    );
    const caption = element("figcaption", {}, element("h2", {}, title), this.#legend);
    this.node = element("figure", { class: "card chart" }, caption, this.#values, plot, this.#times);
  }

  show(samples) {
    this.#samples = samples;
    const values = this.#series.flatMap((series) => samples.map((sample) => series.value(sample) ?? 0));
    const top = roundUp(Math.max(...values, 0) || 1);
    const line = (series) => svgElement("path", { class: series.colour, d: this.#path(series, top) });
    setChildren(this.#lines, this.#series.map(line).reverse());
    setChildren(this.#values, [top, top / 2, 0].map((value) => element("span", {}, this.#format(value))));
    const times = samples.length ? new Set([0, 0.5, 1].map((part) => this.#formatTime(this.#timeAt(part)))) : [];
    setChildren(this.#times, [...times].map((time) => element("span", {}, time)));
    this.#choose(samples.find((sample) => sample.time === this.#chosenTime));
  }

  #path(series, top) {
    const commands = this.#samples.map((sample, index) => {
      if (series.value(sample) == null) return "";
      const point = `${this.#x(sample)} ${Math.round(SIDE * (1 - series.value(sample) / top))}`;
      const followsGap = index === 0 || series.value(this.#samples[index - 1]) == null;
      // A line of no length shows a lone sample as a dot.
      return followsGap ? `M${point}h0` : `L${point}`;
    });
    return commands.join("");
  }

  #timeAt(part) {
    const first = Date.parse(this.#samples.at(0).time);
    const last = Date.parse(this.#samples.at(-1).time);
    return first + part * (last - first);
  }

  #x(sample) {
    const first = this.#timeAt(0);
    const last = this.#timeAt(1);
    return first === last ? 0 : Math.round((SIDE * (Date.parse(sample.time) - first)) / (last - first));
  }

  #point(event) {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    this.#choose(this.#samples[Math.round(((event.clientX - left) / width) * (this.#samples.length - 1))]);
  }

  #step(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const chosen = this.#samples.findIndex((sample) => sample.time === this.#chosenTime);
    this.#choose(this.#samples[Math.max(0, (chosen < 0 ? this.#samples.length - 1 : chosen) + step)]);
  }

  #choose(chosen) {
    this.#chosenTime = chosen?.time;
    this.#cursor.setAttribute("d", chosen ? `M${this.#x(chosen)} 0V${SIDE}` : "");
    const sample = chosen ?? this.#samples.at(-1);
    const readings = this.#series.map(({ label, colour, value }) => {
      const reading = sample && value(sample) != null ? this.#format(value(sample)) : NOTHING;
      return element("span", {}, swatch(colour), `${label} `, element("b", {}, reading));
    });
    setChildren(this.#legend, readings, sample && element("span", {}, this.#formatTime(sample.time)));
  }
}

function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return magnitude * ([1, 2, 3, 4, 6, 8].find((step) => step * magnitude >= value) ?? 10);
}
