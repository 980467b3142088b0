import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest

import latentspark
from latentspark.cli import main
from latentspark.errors import InputError
from latentspark.factors import find_factors
from latentspark.factors.describe import describe

RANDOM = np.random.default_rng(0)
DAYS = pd.date_range("2021-01-01", "2022-12-31", name="date")
NAMES = [f"{sector}{number}" for sector in ("oil", "<b>ank", "tech") for number in range(12)]
MOVES = np.repeat(RANDOM.normal(size=(730, 3)), 12, axis=1) + RANDOM.normal(size=(730, 36))
PRICES = pd.DataFrame(np.exp(np.cumsum(0.01 * MOVES, axis=0)), DAYS, NAMES)


@pytest.fixture
def endpoint():
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            asked.append((self.path, self.headers["Authorization"], body))
            self.send_response(200 if body.get("model") == "tiny" else 404)
            self.end_headers()
            self.wfile.write(b'{"choices": [{"message": {"content": "One <i>sector.\\n"}}]}')

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/v1", asked
        server.shutdown()


def test_prices_by_year_from_the_command_line(spark, tmp_path, endpoint, monkeypatch, capsys):
    PRICES[::-1].to_csv(tmp_path / "prices.csv", date_format="%d/%m/%Y")
    lines = ["\t".join([NAMES[at][:-1], "", *NAMES[at : at + 12]]) for at in (0, 12, 24)]
    (tmp_path / "sectors.gmt").write_text("\n".join(lines))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LATENTSPARK_API_KEY", "hunter2")
    arguments = "prices.csv --returns --period year --rank 3 --sets sectors.gmt --out out"
    main(["factors", *arguments.split(), "--describe", endpoint[0], "--describe-model", "tiny"])
    result = latentspark.load("out")
    factors = result.factors.toPandas()
    assert set(factors.name) == {"oil", "<b>ank", "tech"}
    assert set(factors.model_written_description) == {"One <i>sector."}
    assert {(row.group, row.samples) for row in result.groups.collect()} == {
        ("2021", 364),
        ("2022", 365),
    }
    expected = find_factors(PRICES.to_numpy(), DAYS.year, rank=3, returns=True)[1]
    assert result.metrics["objective"] == pytest.approx(expected["objective"], abs=1e-6)
    assert "tech" in capsys.readouterr().out
    assert "Model-written" in result.report
    assert not any(text in result.report + json.dumps(result.run) for text in ("<b>a", "hunter2"))
    path, key, body = endpoint[1][0]
    assert (path, key) == ("/v1/chat/completions", "Bearer hunter2")
    assert "." not in body["messages"][0]["content"].split(":")[1].split(". ")[0]  # no values


def test_a_failing_endpoint_costs_only_the_sentences(endpoint):
    sentences, (note,) = describe(endpoint[0], "absent", ["one", "two"])
    assert sentences == [None, None]
    assert "404" in note


def test_passes_on_executors_agree_with_those_in_memory(spark):
    frame = pd.DataFrame(MOVES, [str(row + 1) for row in range(730)], NAMES)
    groups = pd.DataFrame({"id": frame.index, "site": "a", "arm": np.arange(730) % 2})[:-3]
    options = {"rank": 3, "resamples": 2}
    shuffled = frame.sample(frac=1, random_state=0)
    result = latentspark.learn_factors(
        shuffled, groups=groups, group_by="arm", partitions=2, **options
    )
    tables, _ = find_factors(MOVES, [*groups.arm, None, None, None], variables=NAMES, **options)
    for name in ("loadings", "factors"):
        found = result.tables[name].toArrow().to_pandas()
        pd.testing.assert_frame_equal(found, tables[name].to_pandas(), atol=1e-8)
    assert result.run["rows_dropped"] == {"no group": 3}
    assert result.scores.count() == 3 * 730
    with pytest.raises(InputError, match="--transpose"):
        latentspark.learn_factors(frame.T, groups=groups)
    with pytest.raises(InputError, match="No member of --sets"):
        latentspark.learn_factors(frame, sets=pd.DataFrame({"gene": ["TP53"], "set": ["p53"]}))
