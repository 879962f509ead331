// Command bare is the benchmark's floors: servers that do one job, with no checks.
//
//	bare bridge PORT TOOL_EXEC_URL   mcp-go on fasthttp, forwarding the tool echo
//	bare upload PORT                 net/http, copying a body to the file that ?path= names
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"
)

func main() {
	address := "127.0.0.1:" + os.Args[2]
	if os.Args[1] == "upload" {
		log.Fatal(http.ListenAndServe(address, http.HandlerFunc(upload)))
	}
	log.Fatal(fasthttp.ListenAndServe(address, bridge(os.Args[3])))
}

func upload(w http.ResponseWriter, r *http.Request) {
	file, err := os.Create(r.URL.Query().Get("path"))
	if err == nil {
		_, err = io.Copy(file, r.Body)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_, _ = io.WriteString(w, "ok")
}

func bridge(toolExecURL string) fasthttp.RequestHandler {
	tools := server.NewMCPServer("host", "1")
	tools.AddTool(mcp.NewTool("echo"), func(_ context.Context, call mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		request := fasthttp.AcquireRequest()
		response := fasthttp.AcquireResponse()
		defer fasthttp.ReleaseRequest(request)
		defer fasthttp.ReleaseResponse(response)
		request.Header.SetMethod(fasthttp.MethodPost)
		request.SetRequestURI(toolExecURL)
		request.SetBodyString(`{"name":"echo","args":` + string(call.Params.RawArguments) + "}")
		err := fasthttp.Do(request, response)
		return mcp.NewToolResultText(gjson.GetBytes(response.Body(), "result").Str), err
	})
	transport := server.NewStreamableHTTPServer(tools, server.WithStateLess(true), server.WithDisableStreaming(true))
	return func(ctx *fasthttp.RequestCtx) {
		header := http.Header{"Content-Type": {"application/json"}}
		request := &server.HTTPRequest{Method: string(ctx.Method()), Header: header, Body: ctx.PostBody(), Context: context.Background()}
		transport.Handle(reply{ctx}, request)
	}
}

type reply struct{ *fasthttp.RequestCtx }

func (r reply) Header() http.Header    { return http.Header{} }
func (r reply) WriteHeader(status int) { r.SetStatusCode(status) }
func (r reply) CanStream() bool        { return false }
func (r reply) Flush()                 {}
