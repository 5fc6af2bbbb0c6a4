// A task's dates as phases, in seconds from its start.

const CONNECTING = [
  { label: "DNS", colour: "teal", from: "domainLookupStartDate", to: ["domainLookupEndDate"] },
  { label: "Connect", colour: "amber", from: "connectStartDate", to: ["secureConnectionStartDate", "connectEndDate"] },
  { label: "TLS", colour: "violet", from: "secureConnectionStartDate", to: ["secureConnectionEndDate"] },
];
const OF_REQUEST = [
  { label: "Request", colour: "pink", from: "requestStartDate", to: ["requestEndDate"] },
  { label: "Wait", colour: "green", from: "requestEndDate", to: ["responseStartDate"] },
  { label: "Response", colour: "blue", from: "responseStartDate", to: ["responseEndDate"] },
];

// The requests in a tunnel can't be seen. Its first round trip is the client's own TLS handshake, if it has one.
const OF_TLS_TUNNEL = [
  { label: "Handshake", colour: "violet", from: "requestStartDate", to: ["responseStartDate"] },
  { label: "Open", colour: "blue", from: "responseStartDate", to: [] },
];
const OF_PLAIN_TUNNEL = [{ label: "Open", colour: "blue", from: "requestStartDate", to: [] }];
const IN_GATEWAY = { label: "Gateway", colour: "grey" };

export const PHASE_KINDS = [IN_GATEWAY, ...CONNECTING, ...OF_REQUEST];

/** A list of phases for each attempt. A phase that never finished lasts until its attempt was given up. */
export function phasesOf({ kind, taskInterval, transactionMetrics: attempts }) {
  const offset = (date) => (microseconds(date) - microseconds(taskInterval.start)) / 1e6;
  return attempts.map((attempt, index) => {
    const next = attempts[index + 1];
    const attemptEnd = next ? offset(next.fetchStartDate) : taskInterval.duration;
    const ofTunnel = attempt.negotiatedTLSProtocolVersion ? OF_TLS_TUNNEL : OF_PLAIN_TUNNEL;
    const possible = [...CONNECTING, ...(kind === "tunnel" || kind === "udp" ? ofTunnel : OF_REQUEST)];
    const phases = possible.filter(({ from }) => attempt[from]).map(({ label, colour, from, to }) => {
      const endDate = to.map((name) => attempt[name]).find(Boolean);
      const end = endDate ? offset(endDate) : attemptEnd;
      return { label, colour, start: offset(attempt[from]), end, isUnfinished: to.length > 0 && !endDate };
    });
    const start = offset(attempt.fetchStartDate);
    const inGateway = { ...IN_GATEWAY, start, end: phases[0]?.start ?? attemptEnd };
    // After an early response the wait would be negative.
    return [inGateway, ...phases].filter((phase) => phase.end >= phase.start);
  });
}

/**
 * Returns the seconds that a task waited for its server, as the history counts them: the time to connect, and for a
 * request also that from its last byte to the response's first.
 */
export function waitOf({ kind, taskInterval, transactionMetrics: attempts }) {
  const { requestStartDate, requestEndDate, responseStartDate } = attempts.at(-1) ?? {};
  const between = (from, to) => (from && to ? Math.max(0, microseconds(to) - microseconds(from)) / 1e6 : 0);
  const answer = kind === "request" ? between(requestEndDate, responseStartDate) : 0;
  return between(taskInterval.start, requestStartDate) + answer;
}

/** `Date` keeps only milliseconds. */
function microseconds(date) {
  return Date.parse(`${date.slice(0, 19)}Z`) * 1000 + Number(date.slice(20, 26));
}
