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

# Tests that wait out real timeouts.
test-slow:
	go test -race -count=1 -timeout=30m -parallel=16 -tags=slow -run=Slow ./...

lint:
	go vet -tags=slow ./...
	GOOS=darwin go build -o /dev/null ./cmd/berth
	lint=$$(.ci/install golangci-lint) && "$$lint" run
	tools=$$(.ci/install node) && "$$tools/node_modules/.bin/biome" ci . && "$$tools/node_modules/.bin/tsc" -p "$$tools"

bench:
	go run ./internal/bench $(BENCH)
