package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/berth-run/berth/cmd/berth/internal/image"
	"github.com/berth-run/berth/container"
)

// Each script asks berth itself, and offers files where berth offers nothing.
var completionScripts = map[string]string{
	"bash": `_berth() { COMPREPLY=($(berth complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)); }
complete -o default -F _berth berth`,
	"zsh": `_berth() {
  local -a found=(${(f)"$(berth complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _berth berth`,
	"fish": `function __berth; berth complete -- (commandline -opc)[2..] (commandline -ct | string collect -a) 2>/dev/null; end
complete -c berth -n '__berth | string length -q' -f -a '(__berth)'`,
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c completionCommand) Run() error {
	_, err := fmt.Println(completionScripts[c.Shell])
	return err
}

// completeCommand prints what the last of the words may become.
type completeCommand struct {
	Words []string `arg:""`
}

func (c completeCommand) Run(parsed *kong.Context) error {
	before := c.Words[:len(c.Words)-1]
	partial := c.Words[len(c.Words)-1]
	for _, word := range candidates(parsed.Model.Node, before, strings.HasPrefix(partial, "-")) {
		if !strings.HasPrefix(word, partial) {
			continue
		}
		if _, err := fmt.Println(word); err != nil {
			return err
		}
	}
	return nil
}

func candidates(command *kong.Node, before []string, wantsFlag bool) (words []string) {
	for _, word := range before {
		if i := slices.IndexFunc(command.Children, func(child *kong.Node) bool { return child.Name == word }); i >= 0 {
			command = command.Children[i]
		}
	}
	for _, flag := range slices.Concat(command.AllFlags(true)...) {
		if !flag.IsBool() && len(before) > 0 &&
			slices.Contains([]string{"--" + flag.Name, "-" + string(flag.Short)}, before[len(before)-1]) {
			return valuesOf(flag.Value)
		}
		words = append(words, "--"+flag.Name)
	}
	if wantsFlag {
		return words
	}
	words = nil
	for _, child := range command.Children {
		if !child.Hidden {
			words = append(words, child.Name)
		}
	}
	for _, argument := range command.Positional {
		words = append(words, valuesOf(argument)...)
	}
	return words
}

func valuesOf(value *kong.Value) (words []string) {
	switch {
	case value.Enum != "":
		return value.EnumSlice()
	case value.Name == "image" || value.Name == "variant":
		return slices.Sorted(maps.Keys(image.Variants()))
	case value.Name == "harness":
		adapters, _ := container.Adapters(os.DevNull) // the built-in ones need no file
		for _, adapter := range adapters {
			words = append(words, adapter.Info().Name)
		}
	}
	return words
}
