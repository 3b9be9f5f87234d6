# `go build ./cmd/pdbg` alone builds the product; these targets do the rest.
export CGO_ENABLED = 0
GO ?= go
# Tests that start jobs run in a PID namespace, with limits.
FENCED_TEST = scripts/fence.sh $(GO) test -count=1

# The last release. `make promises` checks that what it offered still works.
RELEASED = 0bffa85

.PHONY: build demo test test-all race promises lint generate proto bench torture test-arm64 dist setup matrix bench-queues accuracy branches

build:
	$(GO) build -o bin/pdbg ./cmd/pdbg

setup:
	@scripts/setup.sh

demo: setup build
	@scripts/demo.sh bin/pdbg

# A sample of the cases of each test.
test: setup
	GO=$(GO) scripts/test.sh

test-all: setup
	GO=$(GO) PDBG_TEST_FULL=1 scripts/test.sh

race: setup
	GO=$(GO) scripts/race.sh

# Needs buf, which conda-forge has, and the repository's history.
promises:
	GO=$(GO) scripts/promises.sh $(RELEASED)

# The linter's cache holds absolute paths, and fails on those of a checkout that has gone. So each checkout has its own.
lint: export GOLANGCI_LINT_CACHE = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/pdbg-test/lint-cache$(CURDIR)
lint:
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	$(GO) build ./...
	$(GO) vet ./...
	GOARCH=arm64 $(GO) build -o /dev/null ./cmd/pdbg
	golangci-lint run

generate:
	$(GO) test ./snapshot ./cmd/pdbg ./diagnose -run 'IsCurrent|AreCurrent' -update

# Needs buf, which conda-forge has.
proto:
	buf generate

# BENCH picks some benchmarks by a pattern.
BENCH ?= .
bench: setup
	@scripts/setup.sh elfutils gdb lammps gromacs
	GO=$(GO) scripts/bench.sh $(RELEASED) '$(BENCH)'

# ACCURACY takes flags, such as -seed 7 -rounds 5 -faults skip,drop,tag -keep FOLDER.
accuracy: setup
	@scripts/setup.sh lammps gromacs hpcc libpetsc-real-dev pkg-config openfoam openfoam-examples quantum-espresso quantum-espresso-data
	$(FENCED_TEST) -timeout 0 ./e2e/accuracy -run '^$$' -bench Accuracy -benchtime 1x $(ACCURACY)

# BRANCHES takes flags, such as -seed 7 -rounds 3 -keep FOLDER.
branches: setup
	@scripts/setup.sh clang python3-mpi4py
	$(FENCED_TEST) -timeout 0 ./e2e/branches -run '^$$' -bench Generated -benchtime 1x $(BRANCHES)

torture: setup
	PDBG_TEST_SOAK=1 $(FENCED_TEST) -timeout 60m -v ./attach ./snapshot ./e2e/torture
	PDBG_TEST_SOAK=1 $(FENCED_TEST) -timeout 60m -v -run Disturb ./e2e/slow
	PDBG_TEST_SOAK=1 $(FENCED_TEST) -timeout 60m -v -run Killing ./e2e/cluster
	PDBG_TEST_SOAK=1 $(FENCED_TEST) -timeout 180m -v -run 'Healthy|ManyDumps|Suites|EveryLook' ./e2e/corpus
	scripts/fence.sh scripts/fuzz.sh

test-arm64:
	scripts/arm64.sh 'attach=During|Uninterruptible|Runaway|Reused' 'plugins=RandomQueuesAreExact$$|RepeatedSends' \
		'e2e=TestCores|AwkwardStacks|FortranNames|RunEndsADeadlock|Yama' 'e2e/branches=Shapes' 'e2e/debugger=BreakPrintAndStep|AboveStrippedFrames|QuietWatchpoint|LosesNoSignal|InOptimized|WithoutDebug|StepThatBlocks' \
		'control/internal/eval=Value/^g'

dist:
	scripts/dist.sh

# BUILDS picks some of those in scripts/matrix.sh. UPDATE=1 writes the table anew, from all.
# Without BUILDS, each PyTorch in scripts/pytorch.sh is tested too.
matrix:
	builds=$$(scripts/matrix.sh $(if $(UPDATE),,$(BUILDS))) && PDBG_TEST_MPI=$$builds PDBG_TEST_MATRIX=1 \
		$(FENCED_TEST) -timeout 60m -run 'SupportTable|PastCallbacksOnly' ./plugins $(if $(UPDATE),-update) && \
		PDBG_TEST_MPI=$$builds PDBG_TEST_MATRIX=1 $(FENCED_TEST) -timeout 60m -run UnderTheTrace ./e2e/corpus
	$(if $(BUILDS),,versions=$$(scripts/pytorch.sh) && PDBG_TEST_PYTORCH=$$versions PDBG_TEST_FULL=1 $(FENCED_TEST) -timeout 90m ./e2e/torch)
	$(if $(BUILDS),,versions=$$(scripts/nccl.sh) && PDBG_TEST_NCCL=$$versions PDBG_TEST_FULL=1 $(FENCED_TEST) -timeout 60m ./e2e/nccl)

bench-queues: setup
	$(FENCED_TEST) -run '^$$' -bench Read ./plugins
	$(FENCED_TEST) -run '^$$' -bench TraceOverhead -benchtime 5x ./plugins
