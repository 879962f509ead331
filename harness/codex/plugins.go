package codex

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/berth-run/berth/harness/adapter"
	"github.com/berth-run/berth/harness/adapter/rpc"
	"github.com/berth-run/berth/harness/event"
)

// installPlugins installs each NAME@SOURCE in turn, as a step. It is not a
// adapter.PluginInstaller, because installing takes the name that a marketplace gives itself.
func (c *conversation) installPlugins(turn *adapter.Turn, plugins []string, then func()) {
	if len(plugins) == 0 {
		then()
		return
	}
	name, source, _ := strings.Cut(plugins[0], "@")
	step := turn.StartStep("install plugin " + plugins[0])
	call := func(method string, params object, next func(result gjson.Result)) {
		c.peer.Call(method, params, func(turn *adapter.Turn, reply rpc.Reply) {
			if reply.Error.Exists() {
				turn.Abort(
					event.Failf(event.SetupFailed, "the plugin %s could not be installed: %s", plugins[0], reply.Error.Get("message").Str),
				)
				return
			}
			next(reply.Result)
		})
	}
	call("marketplace/add", object{"source": source}, func(added gjson.Result) {
		marketplace := strings.Clone(added.Get("marketplaceName").Str)
		call("plugin/list", object{"marketplaceKinds": []string{"local"}}, func(listed gjson.Result) {
			params := object{"pluginName": name}
			for entry := range listed.Get("marketplaces").Values() {
				if entry.Get("name").Str == marketplace {
					params["marketplacePath"] = entry.Get("path").Str
				}
			}
			call("plugin/install", params, func(gjson.Result) {
				step.Close()
				c.installPlugins(turn, plugins[1:], then)
			})
		})
	})
}
