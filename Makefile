# make reproduce-table1 [PROFILE=open] [DATA=folder] [RUN=folder] [SERVER=url] [ARGS='--until-decided']
# Every target sets up .venv/ by itself, with only the extras that it needs.

PYTHON ?= python3
REPRO := .venv/bin/repro

# Values reach the shell as variables, so that a path may hold spaces or quotes. `make` passes on only what is
# given on its command line: DATA and RUN are common names in a cluster's environment.
PASSED := PROFILE DATA RUN SERVER
export $(PASSED)
given = $(if $(and $(filter command,$(origin $1)),$(value $1)),$2 "$$$1")
OPTIONS = $(call given,PROFILE,--profile) $(call given,DATA,--data) $(call given,RUN,--run) \
	$(call given,SERVER,--server) $(if $(filter command,$(origin ARGS)),$(ARGS))

# These profiles run their models in a container or behind an API, so this machine needs no torch.
ENGINE := $(if $(or $(filter reviewer open paper rehearsal,$(PROFILE)),$(filter command,$(origin SERVER))),base,local)

.PHONY: help setup test clean FORCE
.PRECIOUS: .venv/.has-%

help:
	@echo 'make reproduce-table1   Table 1 on a tiny model, in a few minutes on a CPU'
	@echo 'make reproduce-TARGET   one of: all $(basename $(notdir $(wildcard paper_targets/*.toml)))'
	@echo '                        with PROFILE=smoke|reviewer|open|paper, DATA=, RUN=, SERVER=, ARGS='
	@echo 'make setup              only install $(REPRO)'
	@echo 'make test               lint, types and tests'

reproduce-all reproduce-figure_a2 reproduce-figure_a7: ENGINE := finetune

reproduce-%: FORCE
	@$(MAKE) -s --no-print-directory .venv/.has-$(ENGINE)
	@$(REPRO) reproduce $* $(OPTIONS)

setup: .venv/.has-$(ENGINE)

test: .venv/.has-dev
	.venv/bin/tox

.venv/.has-%: pyproject.toml constraints.txt
	@scripts/install "$(PYTHON)" $* >&2
	@touch $@

clean:
	rm -rf .venv .tox
