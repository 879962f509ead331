package toolexec_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/berth-run/berth/toolexec"
)

func ExampleNewHandler() {
	type query struct {
		ID string `json:"id" jsonschema:"the order's number"`
	}
	lookUp := toolexec.Func("look_up_order", "Look up an order.", func(_ context.Context, q query) (string, error) {
		return "order " + q.ID + " has shipped", nil
	})
	tools, err := toolexec.NewHandler("a-random-token", lookUp)
	if err != nil {
		log.Fatal(err)
	}
	defer tools.Close()

	// This is the request that berthd makes when the agent calls the tool.
	call := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(`{"name":"look_up_order","args":{"id":"1042"}}`))
	call.Header.Set("Authorization", "Bearer a-random-token")
	answer := httptest.NewRecorder()
	tools.ServeHTTP(answer, call)
	fmt.Println(answer.Body)
	// Output: {"result":"order 1042 has shipped"}
}
