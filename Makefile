# `go build ./cmd/pdbg` alone builds the product; these targets do the rest.
export CGO_ENABLED = 0
GO ?= go

.PHONY: build demo test lint generate proto bench torture test-arm64 dist setup matrix bench-queues

build:
	$(GO) build -o bin/pdbg ./cmd/pdbg

setup:
	@scripts/setup.sh

demo: setup build
	@scripts/demo.sh bin/pdbg

# One package at a time: a compiler or a browser beside a job starves its ranks.
test: setup
	$(GO) build ./...
	$(GO) test -count=1 -timeout 40m -p 1 ./...

lint:
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	$(GO) build ./...
	$(GO) vet ./...
	GOARCH=arm64 $(GO) build -o /dev/null ./cmd/pdbg
	golangci-lint run

generate:
	$(GO) test ./snapshot ./cmd/pdbg -run 'IsCurrent' -update

# Needs buf, which conda-forge has.
proto:
	buf generate

bench: setup
	@scripts/setup.sh elfutils gdb
	$(GO) test -count=1 -timeout 60m -run '^$$' -bench . -benchtime 1x -p 1 ./e2e/bench ./agent

torture: setup
	PDBG_TEST_FULL=1 $(GO) test -count=1 -timeout 60m -v ./attach ./snapshot ./e2e/torture
	PDBG_TEST_FULL=1 $(GO) test -count=1 -timeout 60m -v -run Killing ./e2e/cluster
	scripts/fuzz.sh

test-arm64:
	scripts/arm64.sh 'attach=During|Uninterruptible|Runaway|Reused' 'plugins=RandomQueuesAreExact$$|RepeatedSends' \
		'e2e=TestCores|AwkwardStacks|FortranNames|RunEndsADeadlock|Yama' 'e2e/debugger=BreakPrintAndStep|AboveStrippedFrames|QuietWatchpoint|LosesNoSignal'

dist:
	scripts/dist.sh

matrix:
	builds=$$(scripts/matrix.sh) && PDBG_TEST_MPI=$$builds PDBG_TEST_MATRIX=1 $(GO) test -count=1 -timeout 60m -run SupportTable ./plugins

bench-queues: setup
	$(GO) test -count=1 -run '^$$' -bench Read ./plugins
	$(GO) test -count=1 -run '^$$' -bench TraceOverhead -benchtime 5x ./plugins
