package ops_test

import "testing"

func TestStepsSkipDeletedRowsAndLongValuesAreShortened(t *testing.T) {
	f := newTextFile(t, "")
	f.expectReply("replay/create", `{"name": "b", "capacity": 9, "fields": [
		{"name": "say", "dtype": "str"}, {"name": "pairs", "dtype": "int32", "shape": [null, 2]}]}`, `"version":1`)
	f.expectReply("replay/add", `{"name": "b", "texts": {"say": ["éé", "", "abc", "d"]},
		"rows": {"pairs": [[1, 2], [3, 4], [5, 6], [7, 8]]}, "offsets": {"pairs": [0, 3, 3, 4, 4]}}`, `"added":4`)
	f.expectReply("replay/get", `{"name": "b", "max_values": 3}`, `"fields":{"pairs":[[1,2],[7,8]]}`, `"offsets":{"pairs":[0,1,1,2,2]}`,
		`"texts":{"say":["é","","abc","d"]}`, `"lengths":{"say":[4,0,3,1],"pairs":[3,0,1,0]}`)

	f.expectReply("replay/delete", `{"name": "b", "ids": [1]}`, `"version":3`)
	f.expectReply("replay/steps", `{"name": "b", "id": 3, "limit": 2}`, `"episode":null,"total":3,"step":2,"first":1,"ids":[2,3]`)
	f.expectReply("replay/steps", `{"name": "b", "id": 3, "skip": -9, "limit": 2}`, `"step":0,"first":0,"ids":[0,2]`)
	f.expectReply("replay/steps", `{"name": "b", "id": 0, "skip": 9}`, `"step":2,"first":0,"ids":[0,2,3]`)
	f.expectReply("replay/steps", `{"name": "b", "id": 1}`, "no row with the id 1")
	f.expectReply("replay/episodes", `{"name": "b"}`, `"total":0,"episodes":[]`)
}
