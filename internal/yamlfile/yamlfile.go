// Package yamlfile reads the YAML files that people write by hand.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxBytes = 16 << 20

// Read decodes the file's one document. An unknown key is an error, since it is usually a
// misspelt one. An empty file leaves into as it is.
func Read(path string, into any) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return err
	}
	if len(content) > maxBytes {
		return fmt.Errorf("%s: is longer than the limit of %d MiB", path, maxBytes>>20)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	if err := decoder.Decode(into); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %s", path, plainly(err)+invisibleCause(content))
	}
	var more any
	if err := decoder.Decode(&more); more != nil || err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: holds more than one YAML document", path)
	}
	return nil
}

// invisibleCause names what text from a web page often has, and no editor shows.
func invisibleCause(content []byte) string {
	at := regexp.MustCompile(`(?m)(:|^ *-?)\x{a0}`).FindIndex(content)
	if at == nil {
		return ""
	}
	return fmt.Sprintf(" (line %d has a no-break space where YAML needs a plain one)", 1+bytes.Count(content[:at[0]], []byte("\n")))
}

// An Object is a mapping that is passed on as JSON. Its keys and its dates stay as they were written.
type Object map[string]any

// UnmarshalYAML implements yaml.Unmarshaler.
func (o *Object) UnmarshalYAML(node *yaml.Node) error {
	keepAsText(node, map[*yaml.Node]bool{})
	return node.Decode((*map[string]any)(o))
}

func keepAsText(node *yaml.Node, seen map[*yaml.Node]bool) {
	if node == nil || seen[node] {
		return
	}
	seen[node] = true
	if node.Tag == "!!timestamp" {
		node.Tag = "!!str"
	}
	for i, child := range node.Content {
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0; isKey && child.Kind == yaml.ScalarNode && child.Tag != "!!merge" {
			child.Tag = "!!str"
		}
		keepAsText(child, seen)
	}
	keepAsText(node.Alias, seen)
}

// plainly words the library's error without Go's type names.
func plainly(err error) string {
	text := err.Error()
	if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
		text = strings.Join(mismatch.Errors, "; ")
	}
	text = regexp.MustCompile(`field (.+?) not found in type [^;]+`).ReplaceAllString(text, `unknown key "$1"`)
	text = regexp.MustCompile(`cannot unmarshal !!(.+?) into time.Duration`).
		ReplaceAllString(text, `$1 is not a duration with a unit, such as 30s`)
	text = regexp.MustCompile(`cannot unmarshal !!(.+?) into [^;]+`).ReplaceAllString(text, `a $1 does not belong here`)
	text = strings.Replace(text, "cannot start any token",
		"cannot start any token: a tab where YAML needs spaces, or an unquoted ` @ or %", 1)
	return strings.TrimPrefix(text, "yaml: ")
}
