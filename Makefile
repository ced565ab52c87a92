# Builds ./sbxrun. The README lists the other targets.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
CFLAGS ?= -O2
PYTHON ?= /usr/bin/python3
FUZZ_CC ?= clang
BUILD ?= build
BINARY ?= sbxrun

VERSION = $(shell sed -n 's/.*SBXRUN_VERSION "\(.*\)"/\1/p' src/base/version.h)
PROGRAM = $(abspath $(BINARY))

SOURCES := $(sort $(wildcard src/*.c src/*/*.c src/*/*/*.c))
MODULES := $(filter-out src/main.c,$(SOURCES))
UNIT_SOURCES := $(sort $(wildcard tests/unit/*.c))
FUZZ_SOURCES := $(sort $(wildcard tests/fuzz/*.c))
C_FILES := $(SOURCES) $(sort $(wildcard tests/*/*.c))
HEADERS := $(sort $(wildcard src/*/*.h src/*/*/*.h tests/*/*.h))
MANUALS := sbxrun.1 $(sort $(wildcard man/*.[57]))
SCRIPTS = $(shell grep -rlE '^.!/(bin/|usr/bin/env )(ba)?sh' .ci src tests)
PYTHON_FILES = $(sort $(shell find .ci src tests -name '*.py'; \
	grep -rlIE '^.!/usr/bin/(env )?python' .ci src tests))

PACKAGES := bubblewrap gcc libc6-dev libbsd-dev libmd-dev
TEST_PACKAGES := check pkg-config python3 python3-jsonschema curl git openssl procps util-linux \
	iproute2

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wmissing-prototypes \
	-Wstrict-prototypes -Wvla
# _FORTIFY_SOURCE needs the optimizer, and a packager may have chosen a level.
FORTIFY = $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,$(if \
	$(filter-out -O0,$(lastword $(filter -O%,$(CFLAGS)))),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2))
HARDENING = -fPIE -fstack-protector-strong -fstack-clash-protection $(FORTIFY)
LANGUAGE = -std=c11 -iquote src -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64
COMPILE = $(CC) $(LANGUAGE) -pthread $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) -pthread -pie -Wl,-z,relro,-z,now,-z,noexecstack $(CFLAGS) $(LDFLAGS)
# Each run starts the binary twice, and loading two more libraries would show in that time.
LDLIBS ?= $(if $(findstring /,$(shell $(CC) -print-file-name=libbsd.a)), \
	-l:libbsd.a -l:libmd.a,-lbsd -lmd) -lrt
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all \
	-U_FORTIFY_SOURCE

# In "make -j deps check", nothing may be compiled before the compiler is there.
FIRST := $(filter deps,$(MAKECMDGOALS))

all: $(BINARY)

$(BINARY): $(SOURCES:%.c=$(BUILD)/%.o)
	$(LINK) -o $@ $^ $(LDLIBS)

$(BUILD)/%.o: %.c | $(FIRST)
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

-include $(C_FILES:%.c=$(BUILD)/%.d)

deps:
	@sh src/package/install-packages $(PACKAGES) $(TEST_PACKAGES)

demo: $(BINARY)
	@sh tests/demo $(PROGRAM)

# Tests.

$(BUILD)/tests/%.o: WARNINGS = -Wall -Wextra

$(BUILD)/unit: $(UNIT_SOURCES:%.c=$(BUILD)/%.o) $(MODULES:%.c=$(BUILD)/%.o)
	$(LINK) -o $@ $^ $$(pkg-config --libs check) $(LDLIBS)

check: $(BINARY) $(BUILD)/unit
	$(PYTHON) tests/cli/run --binary $(PROGRAM) --unit $(BUILD)/unit $(TESTS)

check-sanitized:
	$(MAKE) check BUILD=$(BUILD)/sanitized BINARY=$(BUILD)/sanitized/sbxrun CFLAGS='$(SANITIZE)'

check-vm: $(BINARY)
	tests/vm/run $(PROGRAM) $(BUILD)/vm

check-units: $(BINARY)
	tests/hosts/run $(PROGRAM) $(BUILD)/hosts debian12

HOSTS ?= musl debian11 debian13 arm64

check-hosts: $(BINARY)
	tests/hosts/run $(PROGRAM) $(BUILD)/hosts $(HOSTS)

FUZZERS = $(FUZZ_SOURCES:tests/fuzz/%.c=$(BUILD)/fuzz-%)

$(BUILD)/fuzz-%: $(BUILD)/tests/fuzz/%.o $(MODULES:%.c=$(BUILD)/%.o)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

run-fuzzers: $(FUZZERS)
	tests/fuzz/run $^

fuzz:
	$(MAKE) run-fuzzers CC=$(FUZZ_CC) BUILD=$(BUILD)/fuzz CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link'

$(BUILD)/inject: $(BUILD)/tests/soak/inject.o
	$(LINK) -o $@ $^

$(BUILD)/sbxrun-fallible: $(BUILD)/tests/soak/allocator.o $(SOURCES:%.c=$(BUILD)/%.o)
	$(LINK) -o $@ $^ $(LDLIBS)

soak: $(BINARY) $(BUILD)/inject $(BUILD)/sbxrun-fallible
	$(PYTHON) tests/soak/run --binary $(PROGRAM) --injector $(BUILD)/inject \
		--fallible $(BUILD)/sbxrun-fallible $(SOAK)

bench: $(BINARY)
	$(PYTHON) tests/bench/run --binary $(PROGRAM) $(BENCH)

# Linters.

lint: lint-cppcheck lint-format lint-types lint-layers lint-scripts lint-python lint-manuals \
	lint-tidy

lint-format:
	clang-format --dry-run --Werror $(C_FILES) $(HEADERS)

STRICT = BUILD=$(BUILD)/strict BINARY=$(BUILD)/strict/sbxrun CFLAGS='-O2 -Werror'

lint-types:
	$(MAKE) $(STRICT)

lint-layers: lint-types
	$(MAKE) $(STRICT) layer-init layer-proxy layer-mounter layer-router layer-watcher \
		layer-weigher layer-pure

objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1:%=src/%.c)))

# Each process is linked from only the modules that it may use, so any other reference fails.
layer-init: $(call objects,base/* proto/channel proto/codec proto/init confine/* init/*)
layer-proxy: $(call objects,base/* proto/channel confine/* policy/endpoint policy/value proxy/*)
layer-mounter: $(call objects,base/* proto/channel policy/mounts mounter/*)
layer-router: $(call objects,base/* router/*)
layer-watcher: $(call objects,base/* proto/channel proto/codec proto/watcher confine/* init/seccomp \
		policy/* output/blocked proxy/address proxy/dns watcher/*)
layer-weigher: $(call objects,base/* proto/channel policy/mounts weigher/*)
layer-init layer-proxy layer-mounter layer-router layer-watcher layer-weigher: layer-%:
	$(LINK) -Wl,--defsym=main=$*_main -o $(BUILD)/$@ $^ $(LDLIBS)

layer-pure: $(call objects,policy/* output/* proxy/dns changes/manifest \
		$(addprefix base/,alloc buf error path signame strings utf8))
	tests/lint/pure $^

# cppcheck 2.10 ignores the cleanup attribute and would report leaks, so it sees such a variable
# as static. Other variables are checked as usual.
CPPCHECK_MACROS = -D'cleanup(release)=unused)) static __attribute__((unused'
# It reads no system header by itself, and cannot parse a list without that header's macros.
CPPCHECK_MACROS += --include=/usr/include/bsd/sys/queue.h

# One run with jobs of its own and a build directory keeps the checks that span files.
# Variables are declared at the top of a function here, which variableScope objects to.
lint-cppcheck:
	@mkdir -p $(BUILD)/cppcheck
	cppcheck --quiet --error-exitcode=1 -j $$(nproc) --cppcheck-build-dir=$(BUILD)/cppcheck \
		--enable=warning,style,performance,portability --std=c11 --library=gnu,posix \
		--inline-suppr --suppress=variableScope -Isrc -D_GNU_SOURCE $(CPPCHECK_MACROS) $(SOURCES)

lint-scripts:
	shellcheck $(SCRIPTS)

lint-python:
	flake8 --config tests/lint/flake8.cfg $(PYTHON_FILES)

lint-manuals:
	mandoc -Tlint -Wwarning $(MANUALS)

lint-tidy: $(C_FILES:%=%.tidy)

$(C_FILES:%=%.tidy): %.tidy:
	clang-tidy --quiet $* -- $(LANGUAGE) -fno-caret-diagnostics

# Shipping.

COMPLETIONS = bash:bash-completion/completions/sbxrun zsh:zsh/site-functions/_sbxrun \
	fish:fish/vendor_completions.d/sbxrun.fish
SCHEMA = sbxrun-result.schema.json

install: $(BINARY)
	install -D -m 755 $(BINARY) "$(DESTDIR)$(BINDIR)/sbxrun"
	install -D -m 644 man/$(SCHEMA) "$(DESTDIR)$(DATADIR)/sbxrun/$(SCHEMA)"
	set -e; for page in $(MANUALS); do \
		install -D -m 644 $$page "$(DESTDIR)$(MANDIR)/man$${page##*.}/$${page##*/}"; \
	done
	set -e; for each in $(COMPLETIONS); do \
		file="$(DESTDIR)$(DATADIR)/$${each#*:}"; \
		install -D -m 644 /dev/null "$$file"; \
		"$(PROGRAM)" --completions $${each%%:*} >"$$file"; \
	done

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/sbxrun" "$(DESTDIR)$(DATADIR)/sbxrun/$(SCHEMA)"
	[ ! -d "$(DESTDIR)$(DATADIR)/sbxrun" ] || rmdir "$(DESTDIR)$(DATADIR)/sbxrun"
	for page in $(MANUALS); do rm -f "$(DESTDIR)$(MANDIR)/man$${page##*.}/$${page##*/}"; done
	for each in $(COMPLETIONS); do rm -f "$(DESTDIR)$(DATADIR)/$${each#*:}"; done

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=sbxrun-$(VERSION)/ -o $(BUILD)/sbxrun-$(VERSION).tar.gz HEAD

deb: $(BINARY)
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(BUILD)/deb PREFIX=/usr
	sh src/package/make-deb $(BUILD)/deb $(VERSION) $(BUILD)

clean:
	rm -rf $(BUILD) $(BINARY)

.PHONY: all deps demo check check-sanitized check-vm check-units check-hosts fuzz run-fuzzers soak bench lint lint-format \
	lint-types lint-layers layer-init layer-proxy layer-mounter layer-router layer-watcher \
	layer-weigher layer-pure lint-cppcheck lint-scripts \
	lint-python lint-manuals lint-tidy install uninstall dist deb clean $(C_FILES:%=%.tidy)
.SECONDARY:
.DELETE_ON_ERROR:
