package docker

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	moby "github.com/moby/moby/client"
	"github.com/tidwall/gjson"
)

// settings are the docker command's: a directory, and the config.json in it.
type settings struct {
	dir    string
	config gjson.Result
}

func readSettings() settings {
	home, _ := os.UserHomeDir() // without one there is no configuration
	dir := cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker"))
	config, _ := os.ReadFile(filepath.Join(dir, "config.json")) // it need not exist
	return settings{dir, gjson.ParseBytes(config)}
}

// endpoint returns the engine's address and, if TLS is asked for, the directory of the
// certificates. The docker command's rules for these are not those of its client library.
func (s settings) endpoint() (address, certificates string, err error) {
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), s.config.Get("currentContext").Str, "default")
	address = os.Getenv(moby.EnvOverrideHost)
	if address != "" || name == "default" {
		address = cmp.Or(address, moby.DefaultDockerHost)
		if !strings.Contains(address, "://") {
			address = "tcp://" + address
		}
		if os.Getenv(moby.EnvTLSVerify) != "" {
			certificates = cmp.Or(os.Getenv(moby.EnvOverrideCertPath), s.dir)
		}
		return address, certificates, nil
	}
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	meta, err := os.ReadFile(filepath.Join(s.dir, "contexts", "meta", id, "meta.json"))
	if err != nil {
		return "", "", fmt.Errorf("the Docker context %q cannot be read: %w", name, err)
	}
	return gjson.GetBytes(meta, "Endpoints.docker.Host").Str, ifThere(filepath.Join(s.dir, "contexts", "tls", id), "docker"), nil
}

// proxies returns the arguments that docker build adds to a build on that engine.
func (s settings) proxies(address string) map[string]string {
	engines := s.config.Get("proxies").Map()
	chosen, found := engines[address]
	if !found {
		chosen = engines["default"]
	}
	args := map[string]string{}
	for _, kind := range []string{"http", "https", "ftp", "all", "no"} {
		if value := chosen.Get(kind + "Proxy").Str; value != "" {
			args[kind+"_proxy"] = value
			args[strings.ToUpper(kind)+"_PROXY"] = value
		}
	}
	return args
}
