// Package toolexec is the seam between an agent and the application's tools.
//
// Inside the container, a Bridge serves the tools' descriptions to the agent over
// MCP and forwards each call, as {name, args}, to the orchestrator's tool-exec
// URL. Outside, a Handler is that URL for an orchestrator written in Go. The tools'
// code, data and credentials never enter the container.
package toolexec

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
)

const (
	// ServerName is the name of the bridge's MCP server, as agents know it.
	ServerName = "host"
	// MaxMessageBytes bounds the arguments of a call, and its result.
	MaxMessageBytes = 32 << 20
	// maxSchemaBytes bounds a tool's input schema.
	maxSchemaBytes = 1 << 20
	// maxSchemaDepth bounds its nesting, with the square of which the cost of checking it grows.
	maxSchemaDepth = 128

	idempotencyHeader = "Idempotency-Key"
)

// A Descriptor is what the agent is told about a tool.
type Descriptor struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// InputSchema is a JSON Schema of type "object". It reaches the agent untouched.
	InputSchema jsontext.Value `json:"inputSchema"`
}

// toolName is what every model API accepts.
var toolName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9_-]+$`) })

// MaxNameBytes bounds a tool's name.
const MaxNameBytes = 64

// Validate checks what would otherwise make the model refuse the whole run. The
// error begins with the name of the field.
func (d Descriptor) Validate() error {
	if len(d.Name) > MaxNameBytes || !toolName().MatchString(d.Name) {
		return fmt.Errorf("name: %.80q must be 1 to %d letters, digits, _ or -", d.Name, MaxNameBytes)
	}
	if err := validateSchema(d.InputSchema); err != nil {
		return fmt.Errorf("inputSchema: %w", err)
	}
	return nil
}

// BooleanProperties names the properties whose schema is true or false. JSON Schema allows that,
// but MCP wants an object there, and clients made with its TypeScript SDK reject the whole list of tools.
func (d Descriptor) BooleanProperties() (names []string) {
	for name, schema := range gjson.GetBytes(d.InputSchema, "properties").All() {
		if schema.IsBool() {
			names = append(names, name.Str)
		}
	}
	return names
}

// validSchemas spares each run of a thread from checking the same schemas again.
var validSchemas struct {
	sync.Mutex
	digests map[[sha256.Size]byte]bool
}

const maxRememberedSchemas = 4096

func validateSchema(schema jsontext.Value) error {
	if len(schema) > maxSchemaBytes {
		return fmt.Errorf("is longer than the limit of %d MiB", maxSchemaBytes>>20)
	}
	digest := sha256.Sum256(schema)
	validSchemas.Lock()
	defer validSchemas.Unlock()
	if validSchemas.digests[digest] {
		return nil
	}
	if schema.Kind() != '{' || gjson.GetBytes(schema, "type").Str != "object" {
		return errors.New(`must be a JSON Schema whose "type" is "object"`)
	}
	if isTooDeep(schema) {
		return fmt.Errorf("is nested deeper than the limit of %d", maxSchemaDepth)
	}
	if err := checkAgainstDraft(schema); err != nil {
		return err
	}
	if validSchemas.digests == nil || len(validSchemas.digests) >= maxRememberedSchemas {
		validSchemas.digests = map[[sha256.Size]byte]bool{}
	}
	validSchemas.digests[digest] = true
	return nil
}

func isTooDeep(schema jsontext.Value) bool {
	tokens := jsontext.NewDecoder(bytes.NewBuffer(schema), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for tokens.StackDepth() <= maxSchemaDepth {
		if _, err := tokens.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

func checkAgainstDraft(schema jsontext.Value) error {
	draft := jsonschema.Draft2020
	for _, older := range []*jsonschema.Draft{jsonschema.Draft4, jsonschema.Draft6, jsonschema.Draft7, jsonschema.Draft2019} {
		_, address, _ := strings.Cut(older.String(), "://")
		if strings.Contains(gjson.GetBytes(schema, "$schema").Str, address) {
			draft = older
		}
	}
	meta, err := metaschemas().Compile(draft.String())
	if err != nil {
		return err
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	if err != nil {
		return err
	}
	if err := meta.Validate(document); err != nil {
		return fmt.Errorf("is not a valid JSON Schema: %s", firstViolation(err))
	}
	return nil
}

// metaschemas compiles the drafts built into the library. It is used under validSchemas' lock.
var metaschemas = sync.OnceValue(newCompiler)

// newCompiler returns a compiler that reads no file or URL, and that passes over
// patterns in a syntax that Go lacks, such as JavaScript's lookahead.
func newCompiler() *jsonschema.Compiler {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) {
		if compiled, err := regexp.Compile(pattern); err == nil {
			return compiled, nil
		}
		return regexp.MustCompile(""), nil
	})
	return compiler
}

// firstViolation describes the most specific cause of a validation error.
func firstViolation(err error) string {
	violation, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err.Error()
	}
	for len(violation.Causes) > 0 {
		violation = violation.Causes[0]
	}
	return violation.Error()
}
