"""Which inference jobs can our idle Macs take on?

Names load on first use, so that a budget waits for neither Numba nor matplotlib.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_HOMES = {
    "InputError": ".inputs.errors",
    "Field": ".inputs.record",
    "Scenario": ".inputs.scenario",
    "read_scenario": ".inputs.scenario_file",
    "read_scenarios": ".inputs.scenario_table",
    "read_fleet": ".inputs.inventory",
    "Model": ".inputs.model",
    "read_model": ".inputs.model",
    "read_load": ".inputs.traces",
    "BundleConfig": ".inputs.ray_config",
    "PlacementGroupConfig": ".inputs.ray_config",
    "readable": ".inputs.display",
    "calculate": ".sizing.exact",
    "budget": ".sizing.tables",
    "sweep": ".sizing.sweeps",
    "headroom": ".sizing.hosts",
    "solve": ".sizing.inverse",
    "gate": ".sizing.verdicts",
    "place": ".sizing.placement",
    "loads": ".scaling.loads",
    "Limits": ".scaling.pipeline",
    "Stage": ".scaling.pipeline",
    "Policy": ".scaling.policies.base",
    "Fixed": ".scaling.policies.fixed",
    "HPA": ".scaling.policies.hpa",
    "NvIngestPID": ".scaling.policies.nv_ingest",
    "PID": ".scaling.policies.pid",
    "compare": ".scaling.runs",
    "simulate": ".scaling.runs",
    "replay": ".scaling.replays",
    "tune": ".scaling.tuning",
    "forecast": ".deadline.forecasts",
    "rank": ".deadline.actions",
    "best_task_size": ".deadline.inverse",
    "fewest_macs": ".deadline.inverse",
    "most_records": ".deadline.inverse",
    "cost": ".deadline.costs",
    "Chart": ".plot.chart",
    "review": ".report",
    "explore": ".explore",
    "plot": ".plot",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from . import explore as explore
    from . import plot as plot
    from .deadline.actions import rank as rank
    from .deadline.costs import cost as cost
    from .deadline.forecasts import forecast as forecast
    from .deadline.inverse import best_task_size as best_task_size
    from .deadline.inverse import fewest_macs as fewest_macs
    from .deadline.inverse import most_records as most_records
    from .inputs.display import readable as readable
    from .inputs.errors import InputError as InputError
    from .inputs.inventory import read_fleet as read_fleet
    from .inputs.model import Model as Model
    from .inputs.model import read_model as read_model
    from .inputs.ray_config import BundleConfig as BundleConfig
    from .inputs.ray_config import PlacementGroupConfig as PlacementGroupConfig
    from .inputs.record import Field as Field
    from .inputs.scenario import Scenario as Scenario
    from .inputs.scenario_file import read_scenario as read_scenario
    from .inputs.scenario_table import read_scenarios as read_scenarios
    from .inputs.traces import read_load as read_load
    from .plot.chart import Chart as Chart
    from .report import review as review
    from .scaling import loads as loads
    from .scaling.pipeline import Limits as Limits
    from .scaling.pipeline import Stage as Stage
    from .scaling.policies.base import Policy as Policy
    from .scaling.policies.fixed import Fixed as Fixed
    from .scaling.policies.hpa import HPA as HPA
    from .scaling.policies.nv_ingest import NvIngestPID as NvIngestPID
    from .scaling.policies.pid import PID as PID
    from .scaling.replays import replay as replay
    from .scaling.runs import compare as compare
    from .scaling.runs import simulate as simulate
    from .scaling.tuning import tune as tune
    from .sizing.exact import calculate as calculate
    from .sizing.hosts import headroom as headroom
    from .sizing.inverse import solve as solve
    from .sizing.placement import place as place
    from .sizing.sweeps import sweep as sweep
    from .sizing.tables import budget as budget
    from .sizing.verdicts import gate as gate
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = import_module(_HOMES[name], __name__)
        globals()[name] = module if _HOMES[name].endswith(f".{name}") else getattr(module, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
