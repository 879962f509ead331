package toolexec

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// lenient reads JSON as JavaScript would.
var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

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
	var head struct {
		Type  any `json:"type"`
		Draft any `json:"$schema"`
	}
	_ = json.Unmarshal(schema, &head, lenient...) // what is not an object has no type
	if head.Type != "object" {
		return errors.New(`must be a JSON Schema whose "type" is "object"`)
	}
	if isTooDeep(schema) {
		return fmt.Errorf("is nested deeper than the limit of %d", maxSchemaDepth)
	}
	if err := checkAgainstDraft(schema, fmt.Sprint(head.Draft)); err != nil {
		return err
	}
	if validSchemas.digests == nil || len(validSchemas.digests) >= maxRememberedSchemas {
		validSchemas.digests = map[[sha256.Size]byte]bool{}
	}
	validSchemas.digests[digest] = true
	return nil
}

func isTooDeep(schema jsontext.Value) bool {
	tokens := jsontext.NewDecoder(bytes.NewBuffer(schema), lenient...)
	for tokens.StackDepth() <= maxSchemaDepth {
		if _, err := tokens.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

func checkAgainstDraft(schema jsontext.Value, draftURL string) error {
	draft := jsonschema.Draft2020
	for _, older := range []*jsonschema.Draft{jsonschema.Draft4, jsonschema.Draft6, jsonschema.Draft7, jsonschema.Draft2019} {
		_, address, _ := strings.Cut(older.String(), "://")
		if strings.Contains(draftURL, address) {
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

// A booleanProperty is a property whose schema is true or false, and the bytes that say so.
type booleanProperty struct {
	name       string
	allowed    bool
	start, end int64
}

func booleanProperties(schema jsontext.Value) (found []booleanProperty) {
	const propertiesDepth = 2
	tokens := jsontext.NewDecoder(bytes.NewBuffer(schema), lenient...)
	for {
		token, err := tokens.ReadToken()
		if err != nil {
			return found
		}
		isBoolean := token.Kind() == 't' || token.Kind() == 'f'
		if isBoolean && tokens.StackDepth() == propertiesDepth && tokens.StackPointer().Parent() == "/properties" {
			end := tokens.InputOffset()
			found = append(found, booleanProperty{
				name: tokens.StackPointer().LastToken(), allowed: token.Bool(), start: end - int64(len(token.String())), end: end,
			})
		}
	}
}

// withObjectProperties respells a schema's boolean properties as the objects that mean the same.
// Go's schema generators write true for a field of type any.
func withObjectProperties(schema jsontext.Value) (respelled jsontext.Value) {
	var copied int64
	for _, property := range booleanProperties(schema) {
		respelled = append(respelled, schema[copied:property.start]...)
		if property.allowed {
			respelled = append(respelled, `{}`...)
		} else {
			respelled = append(respelled, `{"not":{}}`...)
		}
		copied = property.end
	}
	return append(respelled, schema[copied:]...)
}
