"""Starts the server of one replica, and tries again with less where vLLM can't do all that was asked."""

import asyncio
import dataclasses
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from repro.core.console import say
from repro.protocol.variant import Variant
from repro.serving.command import serve_arguments
from repro.serving.fit import ContextNeed, Replica, adapters_of, describe
from repro.serving.process import Process, ProcessSpec
from repro.serving.servers import ManagedServer, StartError
from repro.serving.speculation import Outcome, remember, remembered
from repro.serving.weights import files_in, is_hybrid

STATE_BLOCKS = re.compile(r"exceeds available Mamba cache blocks \((\d+)\)")
"""Each sequence of a hybrid model needs one, and only vLLM knows how many fit."""


@dataclass(frozen=True)
class Starter:
    variants: Sequence[Variant]
    model: Path
    need: ContextNeed
    program: str
    launch: Callable[[ProcessSpec], Process]
    _servers: list[ManagedServer] = field(default_factory=list)
    _folders: ExitStack = field(default_factory=ExitStack)

    @property
    def source(self) -> str:
        return self.variants[0].source

    async def start(self, replica: Replica, speculate: bool | None) -> ManagedServer:
        """None leaves speculation to the kit."""
        say(f"Starting vLLM for {self.source} on {describe(replica.gpus) or 'the CPU'}.")
        if speculate is not None or not self._worth_speculating(replica):
            return await self._start(replica, speculate=bool(speculate))
        try:
            server = await self._start(replica, speculate=True)
        except StartError as error:
            say(f"Trying again without speculation. {error}")
            evidence = "vLLM did not start with it"
        else:
            if server.served.context >= self.need.least:
                return server
            await server.stop()
            evidence = f"it left a context of only {server.served.context:,} tokens"
            say(f"Trying again without speculation, because {evidence}.")
        server = await self._start(replica, speculate=False)
        if server.served.context >= self.need.least:
            remember(self.source, replica.gpus, Outcome(helps=False, evidence=evidence))
        return server

    async def stop(self) -> None:
        """Everything that was started, ready or not."""
        with self._folders:
            await asyncio.gather(*(server.stop() for server in self._servers))

    def _worth_speculating(self, replica: Replica) -> bool:
        if not (outcome := remembered(self.source, replica.gpus)):
            # A CPU has no arithmetic to spare, and a hybrid model copies its state for every drafted token.
            return bool(replica.gpus) and not is_hybrid(self.model)
        if not outcome.helps:
            say(f"Speculation is off: {outcome.evidence}. `repro doctor --speculation` measures it anew.")
        return outcome.helps

    async def _start(self, replica: Replica, *, speculate: bool) -> ManagedServer:
        server = ManagedServer(self.source, self._spec(replica, speculate), self.launch)
        self._servers.append(server)
        try:
            await server.start()
        except StartError as error:
            await server.stop()
            found = STATE_BLOCKS.search(str(error))
            # vLLM keeps one block for itself, and a restart may find a few less.
            if not found or not 0 < (fitting := int(found[1]) * 9 // 10) < replica.sequences:
                raise
            say(f"The cache of {self.source} holds {fitting} sequences. Starting vLLM again for that many.")
            return await self._start(dataclasses.replace(replica, sequences=fitting), speculate=speculate)
        return server

    def _spec(self, replica: Replica, speculate: bool) -> ProcessSpec:
        folder = Path(self._folders.enter_context(TemporaryDirectory(prefix="repro-")))
        arguments = serve_arguments(self.variants, self.model, self.need, replica, speculate=speculate)
        adapters = [file for one in adapters_of(self.variants) for file in files_in(Path(one.path))]
        return ProcessSpec(
            [self.program, *arguments],
            folder,
            replica.gpus,
            read=files_in(self.model) + adapters,
            # On a CPU, vLLM would compile its sampler, and die where there is no C++ compiler.
            environment={} if replica.gpus else {"TORCHDYNAMO_DISABLE": "1"},
            keeps_cache=True,
        )
