package scripted

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/berth-run/berth/harness/broker"
	"github.com/berth-run/berth/internal/httpx"
)

const maxRequestBytes = 128 << 20

// MadeUpKey is the key in Server.Env when the script accepts any.
const MadeUpKey = "made-up-key"

// A Request is one call to the model, in terms that all its APIs share.
type Request struct {
	Key    string
	Model  string
	System string
	// Tools are those on offer, by the names that the model sees.
	Tools []Tool
	// Prompt is the user's latest message. Replies counts the model's own since then.
	Prompt  string
	Replies int
	// Result is the latest tool result since the prompt.
	Result string
	// Body is the request as it came.
	Body []byte

	streamed bool
}

// A Tool is one that the agent offers.
type Tool struct {
	Name, Description string
	// Schema is JSON.
	Schema string
}

// A dialect is one vendor's API.
type dialect interface {
	serves(path string) bool
	parse(r *http.Request, body []byte) Request
	refuse(w http.ResponseWriter, status int, message string)
	// spellings lists the calls by which the agents that speak this API could carry out a step.
	spellings(step *Step, request *Request) []spelling
	begin(w http.ResponseWriter, request *Request) replyWriter
}

var dialects = []dialect{anthropic{}, responses{}, chat{}, gemini{}}

// A replyWriter sends one reply. Text is given whole, and streamed in pieces.
type replyWriter interface {
	say(text string)
	think(text string)
	call(tool string, args []byte)
	end(usage usage)
}

// usage is a count of tokens: one for every four bytes.
type usage struct{ input, output int }

// A Model is an http.Handler that plays a script.
type Model struct {
	Script *Script
	// Observe, if set, is told of each request before it is answered.
	Observe func(Request)

	mu       sync.Mutex
	failures map[*Step]int
}

// A Server is a Model that listens.
type Server struct {
	// URL is the server's origin.
	URL    string
	server *http.Server
	key    string
}

// Listen serves the model at a host and port; port 0 picks a free one.
func (m *Model) Listen(address string) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: m, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends at Close
	return &Server{URL: "http://" + listener.Addr().String(), server: server, key: cmp.Or(m.Script.Key, MadeUpKey)}, nil
}

// Env returns the variables that point berthd, or an agent CLI, at the server.
func (s *Server) Env() map[string]string {
	env := map[string]string{}
	for _, vendor := range broker.Vendors {
		env[vendor.BaseURLVariable] = s.URL + vendor.BasePath
		env[vendor.KeyVariables[0]] = s.key
	}
	return env
}

// Close stops the server and drops its connections.
func (s *Server) Close() error { return s.server.Close() }

func dialectOf(r *http.Request) dialect {
	for _, api := range dialects {
		if r.Method == http.MethodPost && api.serves(r.URL.Path) {
			return api
		}
	}
	return nil
}

// ServeHTTP implements http.Handler.
func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	api := dialectOf(r)
	if api == nil {
		anthropic{}.refuse(w, http.StatusNotFound, "the scripted model does not serve "+r.URL.Path)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil {
		api.refuse(w, http.StatusRequestEntityTooLarge, err.Error())
		return
	}
	request := api.parse(r, body)
	request.Body = body
	request.Key = cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"), httpx.BearerToken(r.Header.Get("Authorization")))
	if m.Observe != nil {
		m.Observe(request)
	}
	if m.Script.Key != "" && request.Key != m.Script.Key {
		api.refuse(w, http.StatusUnauthorized, "the scripted model does not accept the key "+request.Key)
		return
	}
	steps, status, err := m.plan(api, &request)
	if err != nil {
		api.refuse(w, status, err.Error())
		return
	}
	play(r, api.begin(w, &request), &request, steps)
}

// An action is a step made concrete for one request.
type action struct {
	say, think, tool string
	args             []byte
	wait             time.Duration
}

// plan works out the reply, or the status with which to refuse.
func (m *Model) plan(api dialect, request *Request) ([]action, int, error) {
	if len(request.Tools) == 0 { // the agent wants a title or a summary
		return []action{{say: "Scripted session"}}, 0, nil
	}
	steps, fits := m.Script.reply(request.Prompt, request.Replies)
	if !fits {
		return nil, http.StatusBadRequest, fmt.Errorf("the script has no turn for the message %.200q; a turn without `when` fits any",
			request.Prompt)
	}
	fill := strings.NewReplacer("{{prompt}}", request.Prompt, "{{result}}", request.Result).Replace
	var actions []action
	answers := false
	for _, step := range steps {
		if step.Fail != 0 && m.fails(step) {
			return nil, step.Fail, fmt.Errorf("the script fails here with status %d", step.Fail)
		}
		next := action{say: fill(step.Say), think: fill(step.Think), wait: step.Wait}
		if step.usesTool() {
			var err error
			if next.tool, next.args, err = toolCall(api.spellings(step.filled(fill), request), request); err != nil {
				return nil, http.StatusBadRequest, err
			}
		}
		actions = append(actions, next)
		answers = answers || next.say != "" || next.tool != ""
	}
	if !answers { // agents ask again after an empty reply
		actions = append(actions, action{say: "Done."})
	}
	return actions, 0, nil
}

func (m *Model) fails(step *Step) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failures == nil {
		m.failures = map[*Step]int{}
	}
	m.failures[step]++
	return step.Times == 0 || m.failures[step] <= step.Times
}

func play(r *http.Request, reply replyWriter, request *Request, actions []action) {
	outputBytes := 0
	for _, a := range actions {
		switch {
		case a.say != "":
			reply.say(a.say)
		case a.think != "":
			reply.think(a.think)
		case a.tool != "":
			reply.call(a.tool, a.args)
		}
		outputBytes += len(a.say) + len(a.think) + len(a.args)
		if a.wait > 0 {
			select {
			case <-time.After(a.wait):
			case <-r.Context().Done():
				return
			}
		}
	}
	reply.end(usage{input: tokens(len(request.Body)), output: tokens(outputBytes)})
}

func tokens(bytes int) int { return (bytes + 3) / 4 }
