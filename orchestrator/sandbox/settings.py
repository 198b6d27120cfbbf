"""The operator's settings for where stages run and where their files go."""

from typing import Annotated, Literal

from pydantic import BaseModel, ByteSize, Field, StringConstraints, ValidationInfo, field_validator

from orchestrator.sandbox.base import Limits
from orchestrator.setting_types import Seconds, Url

SECRETS = ("s3_key", "s3_secret")

Port = Annotated[int, Field(ge=1, le=65535)]
Image = Annotated[str, StringConstraints(pattern=r"^[a-zA-Z0-9][\w.:/@-]*$")]


class RuntimeSettings(BaseModel):
    sandbox: Literal["bubblewrap", "docker", "kubernetes"] = "bubblewrap"
    stage_memory: ByteSize = ByteSize(4 << 30)
    stage_disk: ByteSize = ByteSize(4 << 30)
    stage_processes: int = Field(1024, ge=32)
    stage_cpus: float = Field(2, ge=0.1, allow_inf_nan=False)

    stage_image: Image = "hydra-stage:local"
    browser_image: Image = "hydra-browser:local"
    allowed_images: str = ""
    pull_images: bool = False
    start_seconds: Seconds = 300

    docker_volume: str = ""

    kubernetes_namespace: str = Field("hydra-stages", pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")
    kubernetes_request_share: float = Field(0.25, gt=0, le=1)
    kubernetes_accept_open_network: bool = False
    gateway_host: str = Field("", validate_default=True)
    gateway_port: Port = 8766
    canary_port: Port = 8767

    s3_url: Url | None = None
    s3_region: str = "us-east-1"
    s3_key: str = Field("", repr=False)
    s3_secret: str = Field("", repr=False)
    s3_bucket: str = ""

    def stage_limits(self, seconds: float) -> Limits:
        return Limits(
            seconds=seconds,
            memory_bytes=self.stage_memory,
            processes=self.stage_processes,
            disk_bytes=self.stage_disk,
            cpus=self.stage_cpus,
        )

    @field_validator("gateway_host")
    @classmethod
    def _known_to_pods(cls, host: str, info: ValidationInfo) -> str:
        if not host and info.data.get("sandbox") == "kubernetes":
            raise ValueError("on Kubernetes, set it to the name or address at which pods reach the gateway")
        return host

    @field_validator("s3_bucket")
    @classmethod
    def _with_own_keys(cls, bucket: str, info: ValidationInfo) -> str:
        # Without them, the library would use whichever keys it finds on the machine.
        if bucket and not (info.data.get("s3_key") and info.data.get("s3_secret")):
            raise ValueError("it needs HYDRA_S3_KEY and HYDRA_S3_SECRET")
        return bucket.removeprefix("s3://").strip("/")
