// The states that wait, the signals that none has taken yet, and the way to send one.

/** @import { KeptSignal, WaitView } from "../api.js" */
import { newRequestName } from "../base/api.js";
import { Ago, date, number } from "../base/format.js";
import { Dialog, Labelled, useAction } from "../base/forms.js";
import { Icon } from "../base/icons.js";
import { showNotes, toast } from "../base/toasts.js";
import { html, useState } from "../base/ui.js";
import { Button, Section, Select, StatusIcon, typed } from "../base/widgets.js";
import { Fields } from "../content/form.js";
import { StateLink } from "./links.js";
import { useSession } from "./session.js";

/** @param {{ wait?: WaitView }} props the state that it is most likely meant for */
function SignalDialog({ wait }) {
  const session = useSession();
  const { signals } = session.chart;
  const [name, setName] = useState(wait?.signals[0] ?? signals[0].name);
  const [subject, setSubject] = useState(wait?.subject ?? "");
  const [drafts, setDrafts] = useState(/** @type {Record<string, unknown>} */ ({}));
  const [id] = useState(newRequestName);
  const action = useAction();
  const { form, doc } = signals.find((signal) => signal.name === name) ?? {};
  const draft = Object.hasOwn(drafts, name) ? drafts[name] : form?.initial;
  const close = () => session.page.showDialog(null);
  const submit = async () => {
    showNotes(await session.act("signal", { name, draft, subject: subject || undefined, id }));
    close();
    toast(`Sent ${name}.`);
  };
  return html`<${Dialog} title="Send a signal" verb="Send" ...${{ action, submit, close }}>
    <${Labelled} name="Signal">
      <${Select} label="Signal" options=${signals.map((signal) => [signal.name, signal.name])} value=${name} choose=${setName} />
      ${doc && html`<span class="doc">${doc}</span>`}
    <//>
    <${Labelled} name="For" optional><input spellcheck=${false} value=${subject} onInput=${typed(setSubject)} /><//>
    ${form &&
    html`<${Fields}
      key=${name}
      input=${form}
      label="Data"
      draft=${draft}
      set=${(/** @type {unknown} */ changed) => setDrafts({ ...drafts, [name]: changed })}
      wrong=${action.error?.refusal.path}
    />`}
  <//>`;
}

export function Signals() {
  const { run, chart, isPast, page } = useSession();
  const canSend = chart.signals.length > 0 && !isPast && !run.outcome;
  if (!canSend && run.waits.length + run.signalCount === 0) return null;

  const sender = (/** @type {string} */ label, wait = /** @type {WaitView | undefined} */ (undefined)) =>
    html`<${Button} label=${label} symbol="signal" kind="small" onClick=${() => page.showDialog(html`<${SignalDialog} wait=${wait} />`)} />`;
  const waiting = (/** @type {WaitView} */ wait) => {
    const signals = wait.signals.length > 0 && `${wait.container ? "takes" : "waits for"} ${wait.signals.join(" or ")}`;
    const words = [signals || "waits", wait.subject && `for ${wait.subject}`, wait.deadline && `until ${date(wait.deadline)}`];
    return html`<div key=${wait.state} class="row tall">
      <${StatusIcon} status="waiting" />
      <div class="grow"><${StateLink} path=${wait.state} /><div class="doc activity">${words.filter(Boolean).join(" ")}</div></div>
      ${canSend && signals && sender("Send", wait)}
    </div>`;
  };
  const kept = (/** @type {KeptSignal} */ { seqId, name, subject, arrivedAt }) =>
    html`<div key=${seqId} class="row">
      <${Icon} name="signal" /><code class="event">${name}</code>
      <span class="doc grow">${subject && `for ${subject} · `}kept until a state takes it</span>
      <span class="amount"><${Ago} time=${arrivedAt} /></span>
    </div>`;
  return html`<${Section} title="Waits and signals" tools=${canSend && sender("Send a signal")}>
    ${run.waits.length + run.signalCount > 0 && html`<div class="card">${run.waits.map(waiting)}${run.signals.map(kept)}</div>`}
    ${run.signalCount > run.signals.length && html`<p class="doc">and ${number(run.signalCount - run.signals.length)} more signals</p>`}
  <//>`;
}
