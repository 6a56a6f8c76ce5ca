# make reproduce-table1 [PROFILE=open] [DATA=folder] [RUN=folder] [SERVER=url] [ARGS='--until-decided']
# Every target sets up .venv/ by itself, with only the extras that it needs.

REPRO := .venv/bin/repro

# Values reach the shell as variables, so that a path may hold spaces or quotes. `make` passes on only what is
# given on its command line: DATA, RUN and PYTHON are common names in a cluster's environment.
PASSED := PROFILE DATA RUN SERVER PYTHON
export $(PASSED)
given = $(if $(and $(filter command,$(origin $1)),$(value $1)),$2 "$$$1")
OPTIONS = $(call given,PROFILE,--profile) $(call given,DATA,--data) $(call given,RUN,--run) \
	$(call given,SERVER,--server) $(if $(filter command,$(origin ARGS)),$(ARGS))
install = scripts/install $1 $(call given,PYTHON) >&2

# These profiles run their models in a container or behind an API, or run none, so this machine needs no torch.
profiles = $(basename $(notdir $(shell grep -lsE '^($1)' paper_targets/profiles/*.toml)))
RECORDED := $(call profiles,recording =)
TORCHLESS := $(RECORDED) $(call profiles,engine = "vllm"|rehearsal = true)
ENGINE := $(if $(or $(filter $(TORCHLESS),$(PROFILE)),$(filter command,$(origin SERVER))),base,local)

.PHONY: help setup test clean FORCE

help:
	@echo 'make reproduce-table1   Table 1 on a tiny model, in a few minutes on a CPU'
	@echo 'make reproduce-takeaway3 PROFILE=authors'
	@echo '                        a verdict on outputs that an author published, with no GPU'
	@echo 'make reproduce-TARGET   one of: all $(basename $(notdir $(wildcard paper_targets/*.toml)))'
	@echo '                        with PROFILE=smoke|authors|reviewer|open|paper, DATA=, RUN=, SERVER=, ARGS='
	@echo 'make setup              only install $(REPRO)'
	@echo 'make test               lint, types and tests'

reproduce-all reproduce-figure_a2 reproduce-figure_a7: ENGINE := $(if $(filter $(RECORDED),$(PROFILE)),base,finetune)

reproduce-%: FORCE
	@$(call install,$(ENGINE))
	@$(REPRO) reproduce $* $(OPTIONS)

setup:
	@$(call install,$(ENGINE))

test:
	@$(call install,dev)
	.venv/bin/tox

clean:
	rm -rf .venv .uv .tox
