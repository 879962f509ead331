package broker

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"strings"
)

// A Vendor is a model API, and the variables that configure its clients.
type Vendor struct {
	Name string
	// KeyVariables may each hold a key. The first is the usual one.
	KeyVariables    []string
	BaseURLVariable string
	// BasePath is what the vendor's clients expect a base URL to end in.
	BasePath string

	defaultBaseURL string
	// paths are the patterns, below the base URL, that a key is lent for. Others could
	// manage the account, or mint a key that the agent would see.
	paths []string
}

// The vendors whose keys can be brokered.
var (
	Anthropic = &Vendor{
		Name:            "anthropic",
		KeyVariables:    []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"},
		BaseURLVariable: "ANTHROPIC_BASE_URL",
		defaultBaseURL:  "https://api.anthropic.com",
		paths:           []string{"/v1/messages", "/v1/messages/count_tokens", "/v1/models", "/v1/models/*"},
	}
	OpenAI = &Vendor{
		Name:            "openai",
		KeyVariables:    []string{"CODEX_API_KEY", "OPENAI_API_KEY"},
		BaseURLVariable: "OPENAI_BASE_URL",
		BasePath:        "/v1",
		defaultBaseURL:  "https://api.openai.com/v1",
		paths:           []string{"/responses", "/responses/compact", "/alpha/search", "/chat/completions", "/models", "/models/*"},
	}
	XAI = &Vendor{
		Name:            "xai",
		KeyVariables:    []string{"XAI_API_KEY"},
		BaseURLVariable: "XAI_BASE_URL",
		BasePath:        "/v1",
		defaultBaseURL:  "https://api.x.ai/v1",
		paths:           []string{"/responses", "/chat/completions", "/models", "/models/*"},
	}
	Google = &Vendor{
		Name:            "google",
		KeyVariables:    []string{"GEMINI_API_KEY"},
		BaseURLVariable: "GOOGLE_GEMINI_BASE_URL",
		defaultBaseURL:  "https://generativelanguage.googleapis.com",
		paths:           []string{"/v1*/models", "/v1*/models/*"},
	}

	Vendors = []*Vendor{Anthropic, OpenAI, XAI, Google}
)

// Upstream returns where the vendor's calls go, given the value of its BaseURLVariable.
func (v *Vendor) Upstream(configured string) (*url.URL, error) {
	u, err := url.Parse(cmp.Or(strings.TrimSpace(configured), v.defaultBaseURL))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%s must be an http or https URL", v.BaseURLVariable)
	}
	return u, nil
}

// modelPath returns the part of a request's path below the base URL, and whether a
// key is lent for it.
func (v *Vendor) modelPath(requested string) (string, bool) {
	below, ok := strings.CutPrefix(requested, v.BasePath)
	if !ok || below != path.Clean(below) || strings.ContainsAny(below, `%\;`) {
		return "", false
	}
	for _, pattern := range v.paths {
		if matched, _ := path.Match(pattern, below); matched {
			return below, true
		}
	}
	return "", false
}
