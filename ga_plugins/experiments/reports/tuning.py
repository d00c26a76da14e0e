"""The report of a tuning."""

from ga_plugins.experiments.records import Settings
from ga_plugins.reports.blocks import Code, LeadParagraph, Table
from ga_plugins.utils.values import format_value


def create_blocks(
    verdict: str, starting: Settings, candidate: Settings, config: str
) -> list[LeadParagraph | Table | Code | str]:
    """Return the `verdict`, the `starting` and `candidate` settings, and the `config` to use."""
    return [
        LeadParagraph(verdict),
        tabulate_tuning(starting, candidate),
        "The settings to use, as a file for the --config option of ga-plugins run:",
        Code(config),
    ]


def tabulate_tuning(starting: Settings, candidate: Settings) -> Table:
    """Return the `starting` and `candidate` settings side by side. Inactive ones are blank."""
    rows = [
        [
            name,
            *(
                format_value(settings[name]) if name in settings else None
                for settings in (starting, candidate)
            ),
        ]
        for name in candidate | starting
    ]
    return Table(["Setting", "Starting", "Best found"], rows)
