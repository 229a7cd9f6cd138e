"""The columns of a fleet, and the headings that exports and people give them. This file is only data."""

from dataclasses import dataclass

from .memory import DERIVED_COLUMNS


@dataclass(frozen=True)
class Column:
    """How to know one column. A heading is compared as its words in lower case, without its unit.

    headings: those that always mean it, best first, with `_` between their words.
    needs: any other heading means it if it has a word from each of these groups,
    allows: and has no words but those and these, and its cells fit.
    cells: a pattern that one of its cells must show.
    near: a pattern for other headings that may mean it. If their cells fit, the user is asked.
    near_cells: the pattern for their cells, where it is stricter.
    unless: words that show a heading to mean something else.
    advice: a sentence to add to that question.
    asks_anyway: whether to ask even where another heading fills the column.
    keeps_spares: whether the headings after the best one stay in the fleet as well.
    describes: whether its headings stay as they are, all of them, as evidence of what each host is.
    """

    headings: str = ""
    needs: tuple[str, ...] = ()
    allows: str = ""
    cells: str = r"^-?[\d.]"
    near: str = ""
    near_cells: str = ""
    unless: str = ""
    advice: str = ""
    asks_anyway: bool = False
    keeps_spares: bool = False
    describes: bool = False


@dataclass(frozen=True)
class Doubt:
    """A sign that a heading which fills no column bears on the answer, so that the user is asked.

    column: the column that it may be, if any.
    heading: a pattern for the heading's words, in which a slash is `per`.
    cells: a pattern that one of its cells must show.
    unless: words that show a heading to mean something else.
    settled_by: the columns that answer the question, if one of them is filled.
    sized: whether the heading must state a unit of size (True), or must not (False).
    problem: what to say, where naming the column is no answer.
    """

    column: str
    heading: str
    cells: str
    unless: str = ""
    settled_by: str = ""
    sized: bool | None = None
    problem: str = ""


_MEMORY = "memory ram mem"
_DISK = "disk disks drive storage space ssd hd hdd volume volumes"
_MACS = "macs machines devices computers hosts units"
_TOKENS = "tokens token tok toks t tps"
_PER_SECOND = "per s sec second rate speed throughput measured"
_LINK_UNITS = "per s sec second ps bps kbps mbps gbps bit bits kbit mbit gbit kbits mbits gbits"
_NOT_AN_AMOUNT = "slot slots type speed module modules bank swap virtual pressure bandwidth video vram cache"
_HOURS = (
    r"^(?!.*\d{4}-\d\d|.*\d:\d\d.*\d{4}).*?"  # not a date
    r"(\d\s*([ap]m)?\s*([-–—~]|to)\s*\d|\d\s*[ap]m|^\d\d?:\d\d|24/7|night|evening|after hours"
    r"|\b(always|never|daily|week(day|end)s?|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?)\b)"
)

# In the order that a fleet has them. A heading belongs to the first column that knows it.
COLUMNS = {
    "host": Column(
        "hostname host_name computer_name device_name name display_name machine_name local_hostname "
        "devicename computername machine computer device mac 主机名 主机 设备名称 名称",
        keeps_spares=True,
    ),
    "memory_bytes": Column(
        "memory physical_memory total_ram ram total_memory installed_memory installed_ram "
        "total_physical_memory memory_size mem memsize 内存",
        needs=(_MEMORY,),
        allows="total physical installed unified system size capacity amount",
        unless=_NOT_AN_AMOUNT,
    ),
    "available_memory_bytes": Column(
        "available_memory",
        needs=(_MEMORY, "available avail usable"),
        near=r"(?=.*\b(memory|ram|mem)\b).*\b(available|avail|usable|free|spare|unused|limit|max)\b",
        unless=f"{_NOT_AN_AMOUNT} gpu wired",
    ),
    "gpu_limit_bytes": Column(
        "gpu_limit iogpu_wired_limit wired_limit",
        needs=("gpu iogpu wired", "limit cap max"),
        allows=_MEMORY,
        near=r"\b(gpu|iogpu|wired)\b.*\b(limit|fraction|share)\b",
    ),
    "reserve_bytes": Column(
        "reserve owner_reserve",
        needs=("reserve reserved",),
        allows=f"{_MEMORY} owner owners user s",
        near=r"\breserv|\b(owner|user|keep|kept)\b.*\b(memory|ram)\b|\b(memory|ram)\b.*\b(owner|user|kept)\b",
        unless=f"{_DISK} by until date at on ip",
    ),
    "disk_free_bytes": Column(
        "disk_free free_disk free_disk_space disk_space_available boot_drive_available free_space "
        "freespace 可用空间 剩余空间",
        needs=(_DISK, "free available avail remaining left unused"),
        allows="boot startup system main internal hard local total capacity size data",
        cells=r"^(?!true|false|yes|no)",
        near=r"^(?!.*\b(total|size|capacity)\b).*\b(disks?|drive|storage|space|ssd|hdd?|volumes?)\b"
        r"|(?=.*\b(disks?|drives?|storage|space|capacity)\b).*\b(free|avail|remaining)"
        r"|^(free|available|avail|remaining)$",
        near_cells=r"^[\d.]",
        unless=f"{_MEMORY} count number id serial model type name version revision encryption encrypted "
        "vault read write icloud battery",
    ),
    "chip": Column(
        "chip_type cpu_brand processor_type processor_name processor cpu cpu_type 芯片 处理器",
        needs=("chip chipset cpu processor soc silicon",),
        allows="apple name type model brand string family generation description",
        cells=r"^(?!(y|n|yes|no|true|false|n/a|unknown)$).*[a-z]",
        near_cells=r"^(apple )?m\d+( (pro|max|ultra))?$|^apple (m\d|silicon)|intel\b|\bcore i\d|xeon|ryzen",
        near=r".",
        unless="gpu graphics note notes comment comments group groups tag tags label labels",
        keeps_spares=True,
    ),
    "cores": Column(
        "cpu_physical_cores cpu_cores total_number_of_cores core_count number_processors",
        needs=("core cores",),
        allows="cpu processor physical total number num count",
        keeps_spares=True,
    ),
    "site": Column("site_name location office building", keeps_spares=True),
    "schedule": Column(
        "idle_schedule idle_hours available_hours free_hours hours_idle hours_available hours_free",
        needs=("schedule availability idle available free",),
        allows="hours time times window windows when period",
        cells=_HOURS,
        near=r"\b(schedule|availability|idle|available|free|hours|window|when|busy|use|days|shift)\b",
        unless="last update updates backup maintenance patch since",
        asks_anyway=True,
    ),
    "timezone": Column(
        "tz", needs=("time timezone tz", "zone timezone tz"), allows="local iana name id", cells="."
    ),
    "attendance": Column(needs=("attendance",), allows="rate share fraction", near=r"\battendance\b"),
    "link_bytes_per_second": Column(
        needs=("link",),
        allows=f"own home network speed rate {_LINK_UNITS}",
        near=r"\b((up|down)link|bandwidth|broadband|[kmg]bps|[kmg]bits?)\b"
        r"|\b(link|network|internet|connection|wan|vpn|download|upload)\b.*\b(speed|rate|capacity)\b",
        unless=f"{_MEMORY} {_DISK} gpu",
        advice="That column is each Mac's own link; one that a site shares goes in the scenario's sites.",
        asks_anyway=True,
    ),
    "cached_models": Column("cached_model"),
    "records_per_second": Column(
        "records_s",
        needs=(
            "records record rec recs docs documents embeddings",
            "s sec second min minute h hr hour day",
        ),
        allows="per rate speed throughput measured",
        near=r"\b(throughput|rps)\b|^(measured |embedding |inference )?rate$|\b(records|docs|items) per\b",
        unless="token tokens tok network link disk",
    ),
    "input_tokens_per_second": Column(
        "prompt_rate prefill_rate prompt_eval_rate",
        needs=("input prompt prefill pp", _TOKENS, "s sec second tps rate"),
        allows=f"processing eval {_PER_SECOND}",
        near=r"^pp ?\d*$|\b(prompt|prefill)\b",
    ),
    "output_tokens_per_second": Column(
        "generation_rate decode_rate eval_rate",
        needs=("output generation gen decode tg eval", _TOKENS, "s sec second tps rate"),
        allows=f"text {_PER_SECOND}",
        near=r"^tg ?\d*$|\btps\b|\b(tokens?|toks?|t) (per )?(s|sec|second)\b|\b(generation|decode) speed",
        unless="prompt prefill input pp",
    ),
    "quantity": Column(
        "qty 数量",
        needs=(f"count quantity qty amount many {_MACS}",),
        allows="number num no n total how mac machine device computer host unit",
        near=rf"\b(qty|quantity)\b|\b(count|number|num|many)\b.*\b({'|'.join(_MACS.split())})\b",
    ),
    "serial": Column(
        needs=("serial serialnumber",), allows="hardware number no num", cells=".", describes=True
    ),
    "architecture": Column(
        needs=("architecture arch",),
        near=".",
        near_cells=r"^(x86.64|amd64|x64)",
        allows="cpu processor type os system",
        cells=".",
        describes=True,
    ),
    "apple_silicon": Column(
        needs=("silicon",), allows="apple is has", cells=r"^(y|n|t|f|0|1)", describes=True
    ),
    "intel": Column(needs=("intel",), allows="is based", cells=r"^(y|n|t|f|0|1)", describes=True),
    "os_version": Column(
        "system_version",
        needs=("os macos osx operating platform osversion",),
        allows="mac x system version vers ver name type family like product release",
        near=".",
        near_cells=r"^(microsoft )?(windows( \d|$)|linux$|ubuntu)",
        unless="browser agent team group department",
        cells=".",
        describes=True,
    ),
    "model": Column(
        "product_name product_family hardware device_family device_class",
        needs=("model manufacturer vendor make type kind",),
        allows="name identifier id hardware machine device computer mac marketing",
        cells=".",
        describes=True,
    ),
    **{name: Column() for name in DERIVED_COLUMNS},
}

_CLOCK = r"\d\d?(:\d\d){1,2}( ?[ap]\.?m\.?)?|\d\d? ?[ap]\.?m\.?|noon|midnight"
_DAY_WORDS = r"((mo|tu|we|th|fr|sa|su|daily)[a-z]*[-–,;: ]+)*"
_NOT_IDLE = "last update updates backup backups maintenance patch patches patching reboot restart since"
_REMARKS = "note notes comment comments"
_NOT_FREE_DISK = (
    f"{_MEMORY} {_NOT_AN_AMOUNT} {_REMARKS} arbeitsspeicher mémoire memoria total size capacity gesamt "
    "größe kapazität totale taille capacité gpu graphics l2 l3 per icloud mailbox quota"
)
_FOR_GOOD = r"retired|lost|stolen|missing|decommissioned|disposed|sold|recycled|scrapped|archived|broken"
_OUT_OF_USE = "says that some Macs are out of use; remove {rows}"

DOUBTS = (
    Doubt("schedule", "", rf"^{_DAY_WORDS}({_CLOCK}|\d\d?) ?([-–—~]|to|until|bis) ?({_CLOCK})", _NOT_IDLE),
    Doubt(
        "",
        r"\b(starts?|ends?|begins?|stops?|from|to|until|till|von|bis|beginn|ende|début|fin)\b",
        rf"^({_CLOCK})$",
        _NOT_IDLE,
        settled_by="schedule",
        problem="may be one end of a schedule; write both in a schedule column, such as 19:00-07:00",
    ),
    Doubt(
        "model",
        "",
        r"^(macbook(pro|air)?|macmini|imac(pro)?|macpro)\d+,\d|^(ipad|iphone|apple ?tv|chromebook|thinkpad)"
        r"|^(dell|lenovo|hp|asus|acer) [a-z]|^(windows|linux)([ _-](workstation|server|laptop|desktop|pc)|$)"
        r"|^(macbook|imac|mac (mini|pro)).*\b20[01]\d\b",
        f"{_REMARKS} display displays monitor monitors printer printers dock phone browser agent "
        "team group groups department tag tags label labels",
        settled_by="chip",
    ),
    Doubt("disk_free_bytes", "", r"^[\d.]", _NOT_FREE_DISK, "disk_free_bytes", sized=True),
    Doubt("disk_free_bytes", "", r"^[\d.,]+ ?[mgt](i?b|o)\b", _NOT_FREE_DISK, "disk_free_bytes"),
    Doubt(
        "",
        r"^(is )?(available|availability|enabled|active|usable|eligible|in service|opt(ed)? in|include"
        r"|verfügbar|disponible)$",
        r"^(n|no|false|0|0\.0|nein|non|✗|unavailable|not available)$",
        problem=_OUT_OF_USE,
    ),
    Doubt(
        "", rf"^(is )?({_FOR_GOOD}|excluded?|opt(ed)? out)$", r"^(y|yes|true|1|1\.0|x)$", problem=_OUT_OF_USE
    ),
    Doubt(
        "",
        r"^((asset|device|hardware|install|inventory|life ?cycle) )?"
        r"(status|state|stage|life ?cycle|availability|condition)( label| name)?$",
        rf"^({_FOR_GOOD}|unavailable|out of service|in repair)\b",
        problem=_OUT_OF_USE,
    ),
    Doubt(
        "records_per_second",
        r"\bper (s|sec|second|min|minute|h|hr|hour)\b|^(ms|s|secs?|seconds?|minutes?|time|latency) per\b",
        r"^[\d.]",
        f"{_TOKENS} {_DISK} {_MEMORY} bit bits kbit mbit gbit network link cost price usd eur fan frames",
        "records_per_second input_tokens_per_second output_tokens_per_second",
        sized=False,
    ),
    Doubt(
        "quantity",
        r"^(total |number of )?(seats|head ?count|total|pcs|pieces|copies|anzahl|menge|stück|stückzahl"
        r"|nombre|quantité|cantidad|quantità|quantidade|aantal|antal|台数)$",
        r"^([2-9]|[1-9]\d+)(\.0)?$",
        settled_by="quantity",
    ),
)

# Words that add nothing to a heading.
FILLERS = {"of", "in", "the", "for", "on"}
# Parts of a JSON reply that only group a host's own fields.
SECTIONS = {"general", "spec", "host", "hosts", "hardware", "hardware_overview", "hardware_information"}
SECTIONS |= {"network", "computer", "device", "attributes", "machine_info", "system_info"}
SECTIONS |= {"columns", "data", "details"}
# Fields that mean nothing without their section: `mdm.name` is not the host's.
VAGUE_FIELDS = {"name", "display_name", "count", "type", "kind", "model", "version", "platform"}
VAGUE_FIELDS |= {"device", "mac"}
# Intune's export states no unit here. It is used only where the numbers are too large for GB.
UNSTATED_UNITS = {"free_storage": "MB"}
# Disks as they are sold. A column with only these holds whole disks, not what is free on them.
WHOLE_DISKS = r"(128|250|256|500|512|1000|1024|2000|2048|4000|4096)(\.0)?\s*(gb?)?|(1|2|4|8|16)\s*tb?"
