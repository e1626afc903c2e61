// Follow a run as it goes. Only this view changes by itself, and in it nothing changes its place.

const POLL_MS = 1000;
const SILENCE_MS = 20_000; // a run writes every second, so one that is silent for this long was killed

let live;

async function followRun() {
  const [news, before] = [await loadLocal("live"), live];
  if (news?.run === query.get("run")) live = news;
  if (live?.refreshes !== before?.refreshes) await loadResults().catch(() => null);
  if ($(".live") && getSelection().isCollapsed) patch($(".live"), liveView());
  if (live?.ending && $(".live")) document.title = `${live.ending} · tryouts`;
  if (!live?.ending || !getSelection().isCollapsed) setTimeout(followRun, POLL_MS);
}

function liveView() {
  if (!live) return h("div.live", null, empty("No news of this run", "A run can be followed from its store's own folder, until the next one starts.", "tryouts run ... --open"));
  const isSilent = !live.ending && Date.now() - 1000 * live.at > SILENCE_MS;
  const line = ({ name, state, is_out, is_marked, score, rank, done, planned }) =>
    h(`li${is_out ? ".out" : ""}${is_marked ? ".close" : ""}`, null,
      h("span.rank", null, h("span", null, rankText(rank))),
      h("span.name", null, name),
      h("span.num.score", null, percent(score?.mean)),
      h("div.track", null, track(score ?? { mean: -1 })),
      h("span.note.state", null, dotted([state, planned && `${whole(done)} of ${counted(planned, "attempt")}`])));
  return h("div.live.stack", null,
    h("section.answer", null,
      h("p.eyebrow", null, live.title),
      h("h1", null, isSilent ? "The run has gone silent" : live.ending || live.time_left),
      h("p.lede", null, isSilent ? "It may have been killed. Its finished work is saved." : live.activity),
      h("div.meter", { "--value": live.share })),
    panel("Candidates", "Each bar is a 95% interval, and a range of ranks is a tie.", h("ol.racers", null, live.racers.map(line))),
    h("section.so-far", null,
      h("p.eyebrow", null, live.ending === "Finished" ? "The verdict" : "So far"),
      h("p.lede", null, prose(live.answer)),
      h("div.usage", null, live.usage && usageLines(live.usage)),
      h("button.button", { onclick: () => go({ view: "leaderboard", board: live.board }) }, "See the leaderboard")));
}
