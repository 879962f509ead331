package rules_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-run/berth/internal/test/rig"
)

// folds returns the statements of a file that have more than one effect, each with its advice.
func folds(file *ast.File) map[token.Pos]string {
	found := map[token.Pos]string{}
	inLoopHead := map[ast.Stmt]bool{}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ForStmt:
			inLoopHead[node.Init] = true
			inLoopHead[node.Post] = true
		case *ast.IfStmt:
			if !servesCondition(node.Init, node.Cond) {
				found[node.Pos()] = "move the statement in the head of this if to a line of its own"
			}
		case *ast.SwitchStmt:
			if !servesCondition(node.Init, nil) {
				found[node.Pos()] = "move the statement in the head of this switch to a line of its own"
			}
		case *ast.AssignStmt:
			if !inLoopHead[node] && isParallel(node) {
				found[node.Pos()] = "assign one value a statement"
			}
		case *ast.CompositeLit:
			if literal, isMap := node.Type.(*ast.MapType); isMap && types.ExprString(literal.Key) == "bool" {
				found[node.Pos()] = "write an if in place of a map[bool]"
			}
		}
		return true
	})
	return found
}

// servesCondition reports whether the head of an if or a switch only declares what it tests, or
// only takes a call's results in order to test its error.
func servesCondition(head ast.Stmt, condition ast.Expr) bool {
	assignment, assigns := head.(*ast.AssignStmt)
	if !assigns {
		return head == nil
	}
	tested := func(target ast.Expr) bool { return condition == nil || mentions(condition, target) }
	if assignment.Tok == token.DEFINE {
		return slices.ContainsFunc(assignment.Lhs, tested)
	}
	last := assignment.Lhs[len(assignment.Lhs)-1]
	return len(assignment.Rhs) == 1 && strings.HasSuffix(strings.ToLower(types.ExprString(last)), "err") && tested(last)
}

func mentions(within, target ast.Expr) (found bool) {
	ast.Inspect(within, func(node ast.Node) bool {
		if expression, ok := node.(ast.Expr); ok && types.ExprString(expression) == types.ExprString(target) {
			found = true
		}
		return !found
	})
	return found
}

// isParallel allows a swap, and a declaration of plain values.
func isParallel(assignment *ast.AssignStmt) bool {
	left, right := assignment.Lhs, assignment.Rhs
	if len(right) < 2 {
		return false
	}
	if assignment.Tok == token.DEFINE {
		return slices.ContainsFunc(right, hasCall)
	}
	return len(right) > 2 || types.ExprString(left[0]) != types.ExprString(right[1]) || types.ExprString(left[1]) != types.ExprString(right[0])
}

func hasCall(expression ast.Expr) (found bool) {
	ast.Inspect(expression, func(node ast.Node) bool {
		if _, calls := node.(*ast.CallExpr); calls {
			found = true
		}
		return !found
	})
	return found
}

func TestFoldsAreFound(t *testing.T) {
	for statement, want := range map[string]int{
		"if c.keep = c.keep || err != nil; err != nil {}": 1,
		"if ready(); warming {}":                          1,
		"if n := count(); warming {}":                     1,
		"a.turn, a.usage = nil, nil":                      1,
		"a, b := open(), 0":                               1,
		`_ = map[bool]string{true: "&"}[more]`:            1,
		"if r.state, err = open(); err != nil {}":         0,
		"if n := count(); n > 0 {}":                       0,
		"a, b = b, a":                                     0,
		"first, last := 0, 9":                             0,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func f() {\n"+statement+"\n}", 0)
		rig.Check(t, err)
		if got := len(folds(file)); got != want {
			t.Errorf("%s: %d folds, want %d", statement, got, want)
		}
	}
}

func TestEachStatementHasOneEffect(t *testing.T) {
	const template = `{{$dir := .Dir}}{{range .GoFiles}}{{$dir}}/{{.}}
{{end}}{{range .IgnoredGoFiles}}{{$dir}}/{{.}}
{{end}}{{range .TestGoFiles}}{{$dir}}/{{.}}
{{end}}{{range .XTestGoFiles}}{{$dir}}/{{.}}
{{end}}`
	positions := token.NewFileSet()
	for _, path := range list(t, "-f", template, "./...") {
		file, err := parser.ParseFile(positions, filepath.Clean(path), nil, parser.SkipObjectResolution)
		rig.Check(t, err)
		for position, advice := range folds(file) {
			t.Errorf("%s: %s", positions.Position(position), advice)
		}
	}
}
