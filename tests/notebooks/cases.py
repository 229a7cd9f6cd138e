"""Scenario files unlike the notebooks' example. Every figure is synthetic."""

from tests.common import ROOT

FLEET = """\
Computer Name,Processor Type,Total RAM MB,Boot Drive Available MB
edit-01,Apple M2 Max,65536,400000
edit-02,Apple M2 Max,65536,400000
desk-01,Apple M1,16384,90000
desk-02,Apple M1,16384,100
desk-03,Apple M1,8192,90000
lobby,Intel Core i5,16384,90000
"""
_JOB = """
model = "e5-small-v2"
records = "900k"
input_bytes_per_record = "1.2 kB"
shared_bytes_per_second = "200 Mbit/s"
"""
_ON_A_FLEET = f'fleet = "macs.csv"\nextra_memory_bytes = "5 GiB"{_JOB}'
_DUE = 'deadline_seconds = "9h"\n'
_RATES = 'records_per_second = { "M2 Max" = 14, "M1" = 4 }\n'
_PRICES = 'currency = "EUR"\nwatts_per_worker = 30\nprice_per_kwh = 0.2\napi_price_per_record = 0.0001\n'

SCENARIOS = {
    "ten fields": (ROOT / "data/scenarios/four_macs.json").read_text(),
    "no fleet": f'available_memory_bytes = "12 GiB"\nworkers = 7\nrecords_per_second = 6{_JOB}{_DUE}',
    "no throughput": _ON_A_FLEET + _DUE,
    "no deadline": _ON_A_FLEET + _RATES,
    "rates per chip": _ON_A_FLEET + _DUE + _RATES + _PRICES,
    "a chip with no rate": _ON_A_FLEET + _DUE + 'records_per_second = { "M2 Max" = 14 }\n',
    "a deadline that nothing meets": _ON_A_FLEET + _RATES + 'deadline_seconds = "2 min"\n',
    "no Mac fits": _ON_A_FLEET.replace("5 GiB", "90 GiB") + _DUE + _RATES,
    "one Mac and one record": 'available_memory_bytes = ["8 GiB"]\nrecords_per_second = 2'
    + _JOB.replace("900k", "1")
    + _DUE,
    "a completion job": """
fleet = "macs.csv"
model = "SmolLM2-1.7B-Instruct"
records = "20k"
input_tokens_per_record = 900
output_tokens_per_record = 120
concurrent_records = 4
input_tokens_per_second = 900
output_tokens_per_second = 110
shared_bytes_per_second = "300 Mbit/s"
start = "Thu 18:00"
deadline_seconds = "Fri 08:00"
schedule = "Mon-Fri 18:00-08:00"
""",
    "a job that is no embedding": _ON_A_FLEET + _DUE + _RATES + 'output_bytes_per_record = "40 kB"\n',
}


def scenario_file(folder, case):
    (folder / "macs.csv").write_text(FLEET)
    text = SCENARIOS[case]
    (path := folder / ("job.json" if text.startswith("{") else "job.toml")).write_text(text)
    return path
