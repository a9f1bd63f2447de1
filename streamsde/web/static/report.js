// A report: the streams of one record, from the data in the page.

const { title, streams, parameters, zone } = JSON.parse($("#data").textContent);

show($("#title"), title);
const views = streams.map((stream) => new RecordView($("main").appendChild(h("article")), stream, zone));
if (Object.keys(parameters ?? {}).length) {
  $("main").append(
    card("section.card.parameters", "Fitted parameters", h("p.note", "Each with its 95% interval"), facts(parameters)),
  );
}
