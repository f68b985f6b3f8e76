// An open gate, and the form that answers it.

/** @import { Session } from "../session.js" */
/** @import { Gate } from "../types.js" */
import { h } from "../base/dom.js";
import { date } from "../base/format.js";
import { form, toast } from "../base/widgets.js";
import { asked, callout, itemLabel, stateLink } from "./callout.js";
import { artifact } from "./files.js";
import { schemaForm } from "./form.js";
import { text } from "./value.js";

/**
 * @param {Session} session
 * @param {Gate} gate
 */
export function question(session, gate) {
  const inputs = gate.choices.map(({ schema }) => schema && schemaForm(schema));
  const [fields, send] = [h("div"), h("button", "button primary")];
  // The next question may have taken this one's place by a double click's second half.
  send.addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
  let chosen = 0;
  const choose = (/** @type {number} */ at) => {
    chosen = at;
    fields.replaceChildren(inputs[at]?.element ?? "");
    send.replaceChildren("Answer ", h("code", {}, gate.choices[at]?.event));
  };
  // The choices stay in sight beside a long question, and their form may not be.
  const pick = (/** @type {number} */ at) => (choose(at), answer.scrollIntoView({ block: "nearest" }));
  const options = gate.choices.map(({ event }, at) =>
    h(
      "label",
      {},
      h("input", { type: "radio", name: `event-${gate.seqId}`, checked: at === 0, click: () => pick(at) }),
      h("code", {}, event),
    ),
  );
  choose(0);
  const submit = async () => {
    const answered = await session.act("respond", {
      gate: gate.seqId,
      event: gate.choices[chosen].event,
      output: inputs[chosen]?.read(),
    });
    toast(answered.recorded ? "Answered." : "The answer is kept until the run's own program next goes on with it.");
  };
  const picker =
    options.length > 1 && h("div", { class: "choices", role: "radiogroup", "aria-label": "Answer" }, options);
  const closing = gate.deadline && h("span", "doc", `Open until ${date(gate.deadline)}`);
  const answer = form("answer", submit, fields, [send, closing]);
  return callout(
    "asking",
    [stateLink(gate.state), " is waiting for your answer", itemLabel(gate.label)],
    asked(gate.prompt),
    gate.pinned.map((file) => artifact(session, file)),
    gate.rejection &&
      h("div", "caution", h("strong", {}, "The last answer was rejected"), text(gate.rejection, "plain")),
    gate.artifacts.length > 0 &&
      h(
        "p",
        "doc",
        "Your edits to ",
        h("code", {}, gate.artifacts.join(", ")),
        " in ",
        h("code", {}, session.run.workDir),
        " are kept with the answer.",
      ),
    picker,
    answer,
  );
}
