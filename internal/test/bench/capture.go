package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness/event"
)

// roomy is touched beforehand, so that a large response costs the client no page faults.
var roomy = sync.OnceValue(func() []byte { return bytes.Repeat([]byte{1}, 400<<20) })

// A dialect reads a line of a stream as an event's type, and its delta or content.
type dialect func(line string) (event.Type, string)

func bareEvents(line string) (event.Type, string) {
	kind := event.Type(gjson.Get(line, "type").Str)
	if kind == event.ToolCallResult {
		return kind, gjson.Get(line, "content").Str
	}
	return kind, gjson.Get(line, "delta").Str
}

// frames are the Worker's, over a WebSocket or as server-sent events.
func frames(line string) (event.Type, string) { return bareEvents(gjson.Get(line, "chunk").Raw) }

// streamJSON is Claude Code's own output.
func streamJSON(line string) (event.Type, string) {
	switch gjson.Get(line, "type").Str {
	case "stream_event":
		if text := gjson.Get(line, "event.delta.text"); text.Exists() {
			return event.TextMessageContent, text.Str
		}
	case "user":
		return event.ToolCallResult, gjson.Get(line, "message.content.0.content").Str
	case "result":
		if !gjson.Get(line, "is_error").Bool() {
			return event.RunFinished, ""
		}
	}
	return "", ""
}

// A capture is a response as it arrived. It is parsed only after the clock has stopped.
type capture struct {
	dialect dialect
	// begun, if set, is called when a response has its headers.
	begun func()
	sent  time.Time
	body  []byte
	reads []arrival
}

// An arrival says that the body up to end had been read at a time.
type arrival struct {
	end int
	at  time.Time
}

// newCapture starts the clock. The buffer grows if it must.
func newCapture(d dialect, buffer []byte) *capture {
	return &capture{dialect: d, body: buffer[:0], sent: time.Now()}
}

// read takes all that the source has.
func (c *capture) read(source io.Reader) (err error) {
	for err == nil {
		if len(c.body) == cap(c.body) {
			c.body = append(c.body, make([]byte, 16<<10)...)[:len(c.body)]
		}
		var n int
		n, err = source.Read(c.body[len(c.body):cap(c.body)])
		if n > 0 {
			c.body = c.body[:len(c.body)+n]
			c.reads = append(c.reads, arrival{len(c.body), time.Now()})
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// took returns the milliseconds to the last byte.
func (c *capture) took() float64 { return milliseconds(c.reads[len(c.reads)-1].at.Sub(c.sent)) }

// each visits the events of one type with their time of arrival, and returns the milliseconds
// to the run's final event, which must be a success.
func (c *capture) each(wanted event.Type, visit func(content string, at time.Time)) (took float64) {
	end, reads := 0, c.reads
	for line := range strings.Lines(string(c.body)) {
		for end += len(line); len(reads) > 1 && reads[0].end < end; {
			reads = reads[1:]
		}
		if kind, content := c.dialect(line); kind == wanted {
			visit(content, reads[0].at)
		} else if kind == event.RunFinished {
			took = cmp.Or(took, milliseconds(reads[0].at.Sub(c.sent)))
		}
	}
	if took == 0 {
		panic(fmt.Sprintf("the run did not finish: %s", c.body[max(0, len(c.body)-2000):]))
	}
	return took
}

// text returns all that was said, and the milliseconds to the final event.
func (c *capture) text() (string, float64) {
	var text strings.Builder
	took := c.each(event.TextMessageContent, func(delta string, _ time.Time) { text.WriteString(delta) })
	return text.String(), took
}

// saying checks the text, and returns the milliseconds to the final event.
func (c *capture) saying(want string) float64 {
	text, took := c.text()
	expect("the text", text, want)
	return took
}

// firstText checks that the text is the scripted model's, and returns the milliseconds to its beginning.
func (c *capture) firstText() float64 {
	var first time.Time
	c.saying("hello")
	c.each(event.TextMessageContent, func(_ string, at time.Time) { first = cmp.Or(first, at) })
	return milliseconds(first.Sub(c.sent))
}

// results checks the tool results, and returns the milliseconds to the final event.
func (c *capture) results(count int, want string) float64 {
	arrived := 0
	took := c.each(event.ToolCallResult, func(content string, _ time.Time) {
		expect("a result", content, want)
		arrived++
	})
	expect("the number of results", arrived, count)
	return took
}

// delays returns how long each delta of standin.Paced was on its way.
func (c *capture) delays(count int) (delays samples) {
	c.each(event.TextMessageContent, func(delta string, at time.Time) {
		written := must(strconv.ParseInt(strings.TrimSpace(delta), 10, 64))
		delays = append(delays, milliseconds(at.Sub(time.Unix(0, written))))
	})
	expect("the number of deltas", len(delays), count)
	return delays
}
