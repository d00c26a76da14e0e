"""The call order of create_observer hooks."""

from helpers import create_problem

from ga_plugins import Bits, Minimize, hookimpl, run


def test_observers_run_as_pluggy_documents():
    calls = []

    def create_observer(name, **options):
        def record_call(self):
            calls.append(name)

        def wrap_call(self):
            calls.append("before")
            yield
            calls.append("after")

        return type(
            name,
            (),
            {"ga_finish": hookimpl(**options)(wrap_call if "wrapper" in options else record_call)},
        )

    extensions = [
        create_observer("first", tryfirst=True),
        create_observer("w", wrapper=True),
        create_observer("default"),
        create_observer("last", trylast=True),
    ]
    run(
        create_problem(Bits(2), Minimize(sum), summary=None, defaults=None, operators=None),
        extensions=extensions,
    )
    assert calls == ["before", "first", "default", "last", "after"]
