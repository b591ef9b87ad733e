FUZZTIME ?= 10m
JOBS ?= 1

.PHONY: fuzz
fuzz:
	scripts/fuzz $(FUZZTIME) $(JOBS) '$(TARGETS)'
