package harness

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"
)

var roles = []string{"user", "assistant", "tool", "system", "developer", "reasoning", "activity"}

// ImageTypes are the media types that a prompt's images may have.
var ImageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// A conversation is a request's messages, checked and sorted by what the agent needs.
type conversation struct {
	system  string
	history []Message
	latest  []Part
}

func readConversation(r *Request, info Info) (conversation, error) {
	last := len(r.Messages) - 1
	if last < 0 {
		return conversation{}, invalid("messages: must hold at least one message")
	}
	c := conversation{system: systemPrompt(r)}
	for i, message := range r.Messages {
		if !slices.Contains(roles, message.Role) {
			return c, invalid("messages[%d].role: must be one of %s", i, strings.Join(roles, ", "))
		}
		if i < last && slices.Contains([]string{"user", "assistant", "tool"}, message.Role) {
			c.history = append(c.history, message)
		}
	}
	if role := r.Messages[last].Role; role != "user" {
		return c, invalid("messages[%d].role: the last message must be from the user, not %q", last, role)
	}
	field := fmt.Sprintf("messages[%d].content", last)
	var err error
	if c.latest, err = readParts(field, r.Messages[last].Content); err != nil {
		return c, err
	}
	return c, checkImages(field, c.latest, info)
}

// readParts checks a message for the agent and returns its parts as adapters take them.
func readParts(field string, content Content) (parts []Part, err error) {
	for i, part := range content {
		if part, err = normalise(part); err != nil {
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

// systemPrompt joins the request's system prompts and its system messages.
func systemPrompt(r *Request) string {
	prompts := slices.Clone(r.SystemPrompts)
	for _, message := range r.Messages {
		if message.Role == "system" || message.Role == "developer" {
			for _, part := range message.Content {
				prompts = append(prompts, cmp.Or(part.Text, part.Content))
			}
		}
	}
	return joinPrompts(prompts...)
}

func joinPrompts(prompts ...string) string {
	return strings.Join(slices.DeleteFunc(prompts, func(p string) bool { return strings.TrimSpace(p) == "" }), "\n\n")
}

// normalise returns a part in the one form that adapters handle. Its error begins with
// the name of the field.
func normalise(part Part) (Part, error) {
	if part.Type == "text" {
		return Part{Type: "text", Text: cmp.Or(part.Text, part.Content)}, nil
	}
	if part.Type != "image" {
		return Part{}, fmt.Errorf(`type: must be "text" or "image", not %.40q`, part.Type)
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
		return Part{}, fmt.Errorf(`source: must be {"type":"data","value":BASE64,"mimeType"} or {"type":"url","value":HTTP_URL}`)
	case !slices.Contains(ImageTypes, source.MimeType):
		return Part{}, fmt.Errorf("source.mimeType: must be one of %s", strings.Join(ImageTypes, ", "))
	default:
		if n, err := io.Copy(io.Discard, base64.NewDecoder(base64.StdEncoding, strings.NewReader(source.Value))); err != nil || n == 0 {
			return Part{}, fmt.Errorf("source.value: must be base64")
		}
	}
	return Part{Type: "image", Source: source}, nil
}

// prompt returns what the agent is sent. One that remembers the thread needs only the
// latest message; any other is told the history first.
func (c conversation) prompt(remembers bool, info Info) []Part {
	if remembers || len(c.history) == 0 {
		return c.latest
	}
	var parts []Part
	var text strings.Builder
	flush := func() {
		parts = append(parts, Part{Type: "text", Text: text.String()})
		text.Reset()
	}
	text.WriteString(
		"This conversation began earlier. Its messages so far are below; the user's new message follows them.\n<earlier-messages>\n",
	)
	for _, message := range c.history {
		text.WriteString("<" + message.Role + ">\n")
		for _, original := range message.Content {
			switch part, err := normalise(original); {
			case err != nil || checkImages("", []Part{part}, info) != nil:
				fmt.Fprintf(&text, "[%.40s omitted]\n", original.Type)
			case part.Type == "image":
				text.WriteString("[image]\n")
				flush()
				parts = append(parts, part)
			default:
				text.WriteString(part.Text + "\n")
			}
		}
		for _, call := range message.ToolCalls {
			fmt.Fprintf(&text, "[called %s with %s]\n", call.Function.Name, call.Function.Arguments)
		}
		text.WriteString("</" + message.Role + ">\n")
	}
	text.WriteString("</earlier-messages>")
	flush()
	return append(parts, c.latest...)
}
