package validate

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/berth-run/berth/harness"
)

// Parts checks a message for the agent and returns its parts as adapters take them.
func Parts(field string, content harness.Content) (parts []harness.Part, err error) {
	for i, part := range content {
		if part, err = Normalise(part); err != nil {
			return nil, invalid("%s[%d].%v", field, i, err)
		}
		if part.Type == "image" || strings.TrimSpace(part.Text) != "" {
			parts = append(parts, part)
		}
	}
	if len(parts) == 0 {
		return nil, invalid("%s: the message is empty", field)
	}
	return parts, nil
}

// Normalise returns a part in the one form that adapters handle. Its error begins with
// the name of the field.
func Normalise(part harness.Part) (harness.Part, error) {
	if part.Type == "text" {
		return harness.Part{Type: "text", Text: cmp.Or(part.Text, part.Content)}, nil
	}
	if part.Type != "image" {
		return harness.Part{}, fmt.Errorf(`type: must be "text" or "image", not %.40q`, part.Type)
	}
	source := part.Source
	if rest, inline := strings.CutPrefix(source.Value, "data:"); inline {
		source.Type = "data"
		source.MimeType, source.Value, _ = strings.Cut(rest, ";base64,")
	}
	source.MimeType = strings.ToLower(source.MimeType)
	switch {
	case source.Type == "url" && (strings.HasPrefix(source.Value, "https://") || strings.HasPrefix(source.Value, "http://")):
	case source.Type != "data":
		return harness.Part{}, fmt.Errorf(`source: must be {"type":"data","value":BASE64,"mimeType"} or {"type":"url","value":HTTP_URL}`)
	case !slices.Contains(harness.ImageTypes, source.MimeType):
		return harness.Part{}, fmt.Errorf("source.mimeType: must be one of %s", strings.Join(harness.ImageTypes, ", "))
	default:
		if n, err := io.Copy(io.Discard, base64.NewDecoder(base64.StdEncoding, strings.NewReader(source.Value))); err != nil || n == 0 {
			return harness.Part{}, fmt.Errorf("source.value: must be base64")
		}
	}
	return harness.Part{Type: "image", Source: source}, nil
}

// Images refuses pictures that the harness cannot take.
func Images(field string, parts []harness.Part, info harness.Info) error {
	for _, part := range parts {
		if part.Type == "image" && !info.Supports.Images {
			return harness.Refuse(harness.Unsupported, "%s: %s cannot be given images", field, info.Name)
		}
		if part.Source.Type == "url" && !info.Supports.ImageURLs {
			return harness.Refuse(harness.Unsupported, "%s: %s cannot be given an image by URL; send its data", field, info.Name)
		}
	}
	return nil
}
