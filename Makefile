BIN := bin
GO_BUILD := CGO_ENABLED=0 go build -trimpath -ldflags='-s -w'

.PHONY: build demo test test-slow lint bench

build:
	$(GO_BUILD) -o $(BIN)/ ./cmd/berth ./cmd/berthd

demo: build
	@agent=$$(.ci/install agent claude) && demo=$$(mktemp -d) && trap 'rm -rf "$$demo"' EXIT && \
	mkdir "$$demo/workspace" "$$demo/home" && cp docs/demo/ticket.txt "$$demo/workspace" && \
	env -i PATH="$$agent:$$PATH" HOME="$$demo/home" TERM="$$TERM" \
		$(BIN)/berth run --host --yes --dir "$$demo/workspace" \
		--config docs/demo/berth.yaml --script docs/demo/script.yaml "Answer the ticket."

test: lint
	go test -race -count=1 -timeout=14m ./...

# Tests that wait out real timeouts, and builds for the platforms that cannot be run here.
test-slow:
	GOOS=darwin GOARCH=arm64 $(GO_BUILD) -o /dev/null ./cmd/berth
	GOOS=linux GOARCH=arm64 $(GO_BUILD) -o /dev/null ./cmd/berthd
	go test -race -count=1 -timeout=30m -parallel=16 -tags=slow -run=Slow ./...

# With the release's flags, the linters and the release share compiled packages.
lint: export CGO_ENABLED := 0
lint: export GOFLAGS += -trimpath
lint:
	go vet -tags=slow ./...
	lint=$$(.ci/install golangci-lint) && "$$lint" run
	tools=$$(.ci/install node) && "$$tools/node_modules/.bin/biome" ci . && "$$tools/node_modules/.bin/tsc" -p "$$tools"

bench:
	go run ./internal/bench $(BENCH)
