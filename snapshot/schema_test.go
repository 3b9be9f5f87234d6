package snapshot

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"testing"

	"github.com/invopop/jsonschema"
)

var update = flag.Bool("update", false, "write the JSON Schema anew")

func enum[T ~string](values ...T) (reflect.Type, *jsonschema.Schema) {
	s := &jsonschema.Schema{Type: "string"}
	for _, v := range values {
		s.Enum = append(s.Enum, v)
	}
	return reflect.TypeFor[T](), s
}

// TestSchemaIsCurrent keeps the published schema equal to the Go types.
func TestSchemaIsCurrent(t *testing.T) {
	const path = "../docs/reference/snapshot.schema.json"
	special := map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[RankSet](): {Type: "string", Pattern: `^(\d+(-\d+)?(,\d+(-\d+)?)*)?$`},
	}
	add := func(t reflect.Type, s *jsonschema.Schema) { special[t] = s }
	add(enum(Deadlock, Stalled, Running, Crashed, Finished))
	add(enum(SourcePMIx, SourceMPIR, SourceProc, SourceSlurm, SourceFlux, SourcePALS, SourceCore))
	add(enum(CoverageComplete, CoveragePartial, CoverageNone))
	add(enum(StateRunning, StateSleeping, StateIO, StateStopped, StateExited, StateUnreadable))
	add(enum(PhaseBeforeInit, PhaseInitializing, PhaseInitialized, PhaseFinalizing, PhaseFinalized))
	add(enum(OriginProgram, OriginMPI, OriginSystem))
	r := jsonschema.Reflector{Anonymous: true, AllowAdditionalProperties: true, ExpandedStruct: true,
		Mapper: func(t reflect.Type) *jsonschema.Schema {
			if s := special[t]; s != nil {
				fresh := *s
				return &fresh
			}
			return nil
		}}
	if err := r.AddGoComments(reflect.TypeFor[Snapshot]().PkgPath(), "."); err != nil {
		t.Fatal(err)
	}
	schema := r.Reflect(&Snapshot{})
	schema.Title = "pdbg snapshot"
	for _, list := range []List{ListSends, ListReceives, ListUnexpected} {
		property := schema.Definitions["Queues"].Properties.Value(string(list))
		property.AnyOf = []*jsonschema.Schema{{Type: "array", Items: property.Items}, {Type: "null", Description: "The queue was not read."}}
		property.Type, property.Items = "", nil
	}
	want, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	want = append(want, '\n')
	if *update {
		if err := os.WriteFile(path, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(path); string(got) != string(want) {
		t.Errorf("%s is stale; run `make generate`", path)
	}
}
