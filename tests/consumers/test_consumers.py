# SPDX-License-Identifier: GPL-2.0-or-later
"""The programs that people read perftop's formats with accept them, and agree with the JSON."""

import collections
import contextlib
import json
import re
import socket
import subprocess
import urllib.parse
import urllib.request

import pytest

from browser import Browser
from harness import formats, results
from harness.hiccup import WORKERS, Hiccup, check_trace_sums
from harness.machine import NOBODY, TIMEOUT_S
from harness.waiting import wait_until

FRAMES = """Array.from(document.getElementById('frames').children, frame => ({
    name: frame.querySelector('text').textContent,
    fill: getComputedStyle(frame.querySelector('rect')).fill,
    ...frame.querySelector('rect').getBoundingClientRect().toJSON()}))"""


@pytest.fixture
def recording(perftop, workload, spawn, cgroup):
    return formats.record(perftop, workload, spawn, cgroup, "--stacks", "wall",
                          "-o", "t.pb.gz", "-o", "t.svg", "-o", "t.prom")


def output_of(*argv, **options):
    done = subprocess.run(argv, capture_output=True, encoding="utf-8", check=False, **options)
    assert done.returncode == 0, done.stderr
    # pprof says how it reads a number. Anything else is a complaint.
    assert re.fullmatch(r"(tagfocus:Interpreted '\d+' as range.*\n)?", done.stderr), done.stderr
    return done.stdout


def test_pprof_agrees_with_the_json(recording, directory, cgroup):
    def pprof(*args):
        return output_of("go", "tool", "pprof", "-unit=ns", *args, directory / "t.pb.gz")

    def top(*args):
        rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+%  (.*)$",
                          pprof("-top", "-nodefraction=0", *args), re.MULTILINE)
        return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}

    def focused_ns(tag):
        return sum(flat for flat, _ in top(f"-tagfocus={tag}").values())

    flat, cumulative = collections.Counter(), collections.Counter()
    threads = results.threads(recording.total)
    for thread in threads:
        for stack in [*thread["stacks"],
                      {"ns": thread["run_ns"], "user": [], "kernel": [], "cut": False}]:
            frames = ["[cut]"] * stack["cut"] + stack["user"] + stack["kernel"] or ["[no stack]"]
            flat[frames[-1]] += stack["ns"]
            cumulative.update(dict.fromkeys(frames, stack["ns"]))
    assert top() == {name: (flat[name], ns) for name, ns in cumulative.items() if ns}
    assert cumulative["wait_for_work"] > 0

    assert focused_ns(f"pid={recording.pids['plain']}") == recording.ns("wall", "plain")
    assert focused_ns("thread=^plain$") == recording.ns("wall", "plain")
    assert focused_ns(f"cgroup=^{cgroup.path}$") == recording.ns("wall")
    assert focused_ns("reason=pipe") == sum(t["reasons"].get("pipe", 0) for t in threads)
    assert set(recording.pids) <= set(re.findall(r"%\): (.*)", pprof("-tags")))
    assert cgroup.path in pprof("-comments")


def test_promtool_finds_no_fault(recording, directory):
    with open(directory / "t.prom") as metrics:
        assert output_of("promtool", "check", "metrics", stdin=metrics) == ""


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def test_prometheus_scrapes_node_exporter(recording, directory, spawn):
    exporter = free_address()
    child = spawn(["prometheus-node-exporter", f"--web.listen-address={exporter}",
                   "--collector.disable-defaults", "--collector.textfile",
                   f"--collector.textfile.directory={directory}"], user=NOBODY)
    wait_until(lambda: "TLS is disabled" in child.stderr, lambda: child.stderr)
    server = free_address()
    (directory / "config.yml").write_text(json.dumps({"scrape_configs": [
        {"job_name": "node", "scrape_interval": "1s",
         "static_configs": [{"targets": [exporter]}]}]}))
    child = spawn(["prometheus", f"--web.listen-address={server}", "--config.file=config.yml",
                   "--storage.tsdb.path=data"], cwd=directory)
    wait_until(lambda: "Server is ready" in child.stderr, lambda: child.stderr)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def query(expression):
        url = f"http://{server}/api/v1/query?query={urllib.parse.quote(expression)}"
        with direct.open(url, timeout=TIMEOUT_S) as answer:
            return json.load(answer)["data"]["result"]

    assert wait_until(lambda: query("node_textfile_scrape_error"), "a scrape")[0]["value"][1] == "0"
    seconds = {series["metric"]["command"]: float(series["value"][1])
               for series in query('perftop_command_time_seconds_total{state="blocked"}')}
    for name in recording.pids:
        assert round(seconds[name] * 1e9) == recording.ns("blocked", name) > 0


def test_the_flame_graph_zooms_and_searches(recording, directory, spawn):
    with contextlib.closing(Browser(spawn, directory)) as browser:
        browser.open(directory / "t.svg")
        before = browser.evaluate(FRAMES)
        whole = before[0]["width"]
        for name in recording.pids:
            assert results.one(before, name=name)["width"] == \
                pytest.approx(whole * recording.ns("wall", name) / recording.ns("wall"), abs=0.5)

        target = results.one(before, name="</svg><script>")
        browser.click(target["x"] + target["width"] / 2, target["y"] + target["height"] / 2)
        zoomed = browser.evaluate(FRAMES)
        assert results.one(zoomed, name=target["name"])["width"] == pytest.approx(whole)
        assert results.one(zoomed, name="plain")["width"] == 0

        browser.press("Escape", "/", *"FOR_work")
        found = browser.evaluate(FRAMES)
        assert [f["width"] for f in found] == pytest.approx([f["width"] for f in before], abs=0.1)
        assert {new["name"] for old, new in zip(before, found) if new["fill"] != old["fill"]} == \
            {"wait_for_work"}
        ns = sum(results.ns(results.stacks(thread, through="wait_for_work"))
                 for thread in results.threads(recording.total))
        assert browser.evaluate("document.getElementById('matched').textContent") == \
            f"matched {100 * ns / recording.ns('wall'):.1f}%"

        assert browser.evaluate("document.querySelectorAll('script, parsererror').length") == 1
        assert browser.seen("Runtime.exceptionThrown") == []
        assert [sent["request"]["url"] for sent in browser.seen("Network.requestWillBeSent")] == \
            [(directory / "t.svg").as_uri()]


# What the Performance panel of Chromium's DevTools does with a file.
PARSE_TRACE = """(async events => {
    const Trace = await import('./models/trace/trace.js');
    const model = Trace.TraceModel.Model.createWithAllHandlers(
        {...Trace.Types.Configuration.defaults(), showAllEvents: true});
    await model.parse(events);
    const data = model.parsedTrace().data;
    const threads = [...data.Renderer.processes.values()].flatMap(one => [...one.threads.values()]);
    return {slices: threads.flatMap(thread => thread.entries), names: threads.map(one => one.name),
            flows: data.Flows.flows.map(flow => flow.map(event => [event.name, event.tid])),
            pairs: Trace.Helpers.Trace.createMatchedSortedSyntheticEvents(
                events.filter(event => event.cat == 'summed')
            ).map(pair => pair.args.data.beginEvent)};
})(%s)"""


def test_chromiums_trace_engine_agrees_with_the_json(perftop, spawn, directory):
    service = Hiccup(spawn, directory)
    watch = perftop.watch("-p", service.pid)
    service.stall("sleep")
    service.stall("run")
    watch.fresh()
    total = watch.stop()
    events = json.loads(perftop.run("report", watch.snapshot, "--format", "trace").stdout)
    with contextlib.closing(Browser(spawn, directory)) as browser:
        browser.call("Page.navigate", url="devtools://devtools/bundled/devtools_app.html")
        wait_until(lambda: browser.evaluate("location.protocol + document.readyState") ==
                   "devtools:complete", "DevTools")
        parsed = browser.evaluate(PARSE_TRACE % json.dumps(events["traceEvents"]))
    check_trace_sums(parsed["slices"] + parsed["pairs"], total)
    assert parsed["names"].count("svc") == WORKERS + 1
    assert any(flow[0] == ["wakes", service.pid] and flow[1][0] == "woken"
               for flow in parsed["flows"]), parsed["flows"]
