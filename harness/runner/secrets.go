package runner

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth-run/berth/harness"
	"github.com/berth-run/berth/harness/adapter"
	"github.com/berth-run/berth/harness/broker"
	"github.com/berth-run/berth/harness/event"
)

// secrets are a run's secret values, sorted by who may see them.
type secrets struct {
	// keys are the model's, by variable. Only the broker sees them.
	keys map[string]string
	// declared go into the agent's environment, by variable.
	declared map[string]string
	// aliases are declared variables that name a model key. They get its placeholder.
	aliases map[string]string
	// referenced are those that skills name, by name.
	referenced map[string]string
	missing    []string
}

func resolveSecrets(r *harness.Request, vendor *broker.Vendor, env *Environment) secrets {
	s := secrets{keys: map[string]string{}, declared: map[string]string{}, aliases: map[string]string{}, referenced: map[string]string{}}
	var keyVariables []string
	if vendor != nil {
		keyVariables = vendor.KeyVariables
	}
	// A request that carries a key must not be billed to berthd's.
	for _, source := range []map[string]string{r.SecretValues, env.own} {
		for _, name := range keyVariables {
			if key := strings.TrimSpace(source[name]); key != "" {
				s.keys[name] = key
			}
		}
		if len(s.keys) > 0 {
			break
		}
	}
	for variable, ref := range r.Workspace.Secrets {
		switch value := secretValue(r, env, ref.Name); {
		case value == "":
			s.missing = append(s.missing, ref.Name)
		case slices.Contains(keyVariables, ref.Name):
			s.aliases[variable] = ref.Name
		case slices.Contains(keyVariables, variable):
			s.keys[variable] = strings.TrimSpace(value)
		default:
			s.declared[variable] = value
		}
	}
	for _, name := range r.Workspace.SkillSecrets() {
		s.referenced[name] = secretValue(r, env, name)
		if s.referenced[name] == "" {
			s.missing = append(s.missing, name)
		}
	}
	return s
}

func (s secrets) mcpServer(skill harness.Skill) adapter.MCPServer {
	server := adapter.MCPServer{Name: skill.Name, URL: skill.Config.URL, Headers: map[string]string{}}
	for name, header := range skill.Config.Headers {
		server.Headers[name] = strings.TrimSpace(header.Text + s.referenced[header.Secret])
		if header.Bearer.Name != "" {
			server.Headers[name] = "Bearer " + strings.TrimSpace(s.referenced[header.Bearer.Name])
		}
	}
	return server
}

// secretValue returns the value of a secret, or "". berthd's own settings are no source.
func secretValue(r *harness.Request, env *Environment, name string) string {
	if value := r.SecretValues[name]; value != "" || isSetting(name) {
		return value
	}
	return env.own[name]
}

func (s secrets) failure() *event.Failure {
	if len(s.missing) == 0 {
		return nil
	}
	slices.Sort(s.missing)
	return event.Failf(event.SecretMissing, "no value for the secret %s: send it in secretValues, or set it in berthd's environment",
		strings.Join(slices.Compact(s.missing), ", "))
}

// values returns all of the run's own secrets, to be redacted.
func (s secrets) values(r *harness.Request) []string {
	values := []string{r.ToolExecToken, r.Workspace.Source.Auth.Token}
	addresses := []string{r.Workspace.Source.URL}
	for _, skill := range r.Workspace.Skills {
		addresses = append(addresses, skill.Repo)
	}
	for _, address := range addresses {
		_, auth := harness.SplitCredentials(address)
		values = append(values, auth.Token)
	}
	for _, source := range []map[string]string{s.keys, s.declared, s.referenced, r.SecretValues} {
		values = slices.AppendSeq(values, maps.Values(source))
	}
	return values
}
