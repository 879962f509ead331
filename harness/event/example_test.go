package event_test

import (
	"fmt"

	"github.com/berth-run/berth/harness/event"
)

func ExampleEvent_CustomValue() {
	e, _ := event.Parse([]byte(`{"type":"CUSTOM","name":"approval-requested","value":{"approvalId":"a1","title":"Run git push"}}`))
	value, _ := e.CustomValue()
	switch value := value.(type) {
	case *event.ApprovalRequest:
		fmt.Println(value.ApprovalID, value.Title)
	case *event.Retry:
		fmt.Println("the model is busy:", value.Reason)
	}
	// Output: a1 Run git push
}

func ExampleEvent_Status() {
	e, _ := event.Parse([]byte(`{"type":"RUN_FINISHED","outcome":{"type":"cancelled"}}`))
	fmt.Println(e.Final(), e.Status())
	// Output: true aborted
}
