"""A botocore session of our own that starts faster, by loading only what this client calls."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from botocore.loaders import Loader, create_loader
from botocore.session import Session


class _LeanLoader(Loader):
    def list_available_services(self, type_name: str) -> list[str]:
        """By folder name. botocore looks inside all 400 folders, once for each type of model."""
        names: list[str] = []
        for path in self.search_paths:
            with suppress(OSError):
                names += (entry.name for entry in Path(path).iterdir())
        return names

    def load_data_with_path(self, name: str) -> Any:
        """Each service's rule set gives its endpoints, so botocore's own 1 MB legacy table goes unread."""
        if name == "endpoints":
            *custom, builtin = (str(Path(path, name)) for path in self.search_paths)
            if not any(map(self.file_loader.exists, custom)):
                return {"version": 3, "partitions": []}, builtin
        return super().load_data_with_path(name)

    def load_service_model(self, service_name: str, type_name: str, api_version: str | None = None) -> Any:
        model = super().load_service_model(service_name, type_name, api_version)
        if (service_name, type_name) != ("bedrock-agentcore", "service-2"):
            return model
        operations = model["operations"].items()
        return model | {
            "operations": {n: o for n, o in operations if o["http"]["requestUri"].startswith("/memories")}
        }


def lean_session() -> Session:
    """A botocore session with the usual settings and credentials."""
    session = Session()
    paths = create_loader(session.get_config_variable("data_path")).search_paths
    session.register_component("data_loader", _LeanLoader(list(paths), include_default_search_paths=False))
    return session
