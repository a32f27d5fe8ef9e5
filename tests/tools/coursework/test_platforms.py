"""Exports and class lists laid out as Moodle's and Canvas's are, and the gradebook for each."""

import zipfile

import openpyxl
import pytest

from exactbayes_tools.coursework import CourseError
from exactbayes_tools.coursework.classlist import read_class_list

MOODLE = """\
"First name","Last name","ID number",Institution,Department,"Email address",\
"Assignment: Week 1 (Real)","Course total (Real)","Last downloaded from this course"
Ann,One,S001,,,ann@example.org,7.00,7.00,1700000000
Bob,Two,S002,,,bob@example.org,-,-,1700000000
Cy,Three,0003,,,cy@example.org,-,-,1700000000
"""
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Week 1 (5501),Current Score
,,,,,Manual Posting,
    Points Possible,,,,,8.00,(read only)
"One, Ann",101,S001,ann,Bayes,7.00,87.50
"Two, Bob",102,S002,bob,Bayes,,
"Three, Cy",103,0003,cy,Bayes,,
"Student, Test",999,,5f1c0a,Bayes,,
"""
PLATFORMS = {
    "moodle": (
        MOODLE,
        [
            "Ann One_41_assignsubmission_file/work.ipynb",
            "Bob Two_42_assignsubmission_file_/w.ipynb",
        ],
        "First name,Last name,ID number,Institution,Department,Email address,"
        "Last downloaded from this course,02-brakes\n"
        "Ann,One,S001,,,ann@example.org,1700000000,3\nBob,Two,S002,,,bob@example.org,1700000000,4\n",
    ),
    "canvas": (
        CANVAS,
        ["oneann_101_9001_work.ipynb", "twobob_LATE_102_9002_w.ipynb"],
        "Student,ID,SIS User ID,SIS Login ID,Section,02-brakes\nPoints Possible,,,,,4\n"
        '"One, Ann",101,S001,ann,Bayes,3\n"Two, Bob",102,S002,bob,Bayes,4\n',
    ),
}


@pytest.mark.parametrize("platform", PLATFORMS)
def test_from_a_platforms_exports_to_its_gradebook(room, tmp_path, capsys, platform):
    listed, names, gradebook = PLATFORMS[platform]
    (tmp_path / "class.csv").write_text(listed, encoding="utf-8-sig")
    with zipfile.ZipFile(tmp_path / "submissions.zip", "w") as export:
        for name, student_id in zip(names, ["s001", "S0002"], strict=True):
            export.writestr(name, room.notebook(student_id, "02-brakes"))
    room.mark(tmp_path / "submissions.zip", class_list=tmp_path / "class.csv")
    printed = capsys.readouterr().out
    assert f"{names[1]}: unknown ID: not in the class list, which has s002" in printed
    assert "No work for 02-brakes from s002, 0003" in printed
    bob, ann = room.rows()
    room.enter(ann, {"ex-2-curve": "2", "ex-2-fan": "1"})
    room.enter(bob, {"ex-2-curve": "2", "ex-2-fan": "2", "student_id": "S002"})
    assert "Bob" in room.mark()[bob]["listed_as"]
    if platform == "canvas":
        (tmp_path / "class.csv").touch()
        room.mark(class_list=tmp_path / "class.csv")
    assert room.course.gradebook("02-brakes").read_text(encoding="utf-8-sig") == gradebook
    assert [row["student_id"] for row in room.table(room.course.absent)] == ["0003"]
    assert "It has no column named for 02-brakes" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("heading", "none", "typed"),
    [("Assignment: 02-brakes (Real)", "-", "3.50"), ("02-brakes (5502)", "", "EX")],
)
def test_an_import_changes_no_grade_that_was_typed_in_the_platform(
    room, tmp_path, heading, none, typed
):
    platform = dict.fromkeys(["absent", "ann", "bob", "waiting"], none)

    def export_mark_and_import():
        lines = [f"Name,ID,{heading}", *(f"N,{who},{grade}" for who, grade in platform.items())]
        (tmp_path / "grades.csv").write_text("\n".join(lines))
        rows = room.mark(class_list=tmp_path / "grades.csv")
        # Both platforms set the grade of every row, and an empty cell erases it.
        for row in room.table(room.course.gradebook("02-brakes")):
            platform[row["ID"]] = f"{float(row[heading]):.2f}" if row[heading] else none
        return rows

    for name in ("ann", "bob", "waiting"):
        room.hand_in(f"{name}.ipynb", room.notebook(name, "02-brakes"))
    room.mark()
    for name in ("ann", "bob"):
        room.enter(name, {"ex-2-curve": "1.125", "ex-2-fan": "1"})
    export_mark_and_import()
    assert list(platform.values()) == [none, "2.12", "2.12", none]
    platform |= dict.fromkeys(["absent", "bob", "waiting"], typed)
    for name in ("ann", "bob"):
        room.enter(name, {"ex-2-fan": "0"})
    rows = export_mark_and_import()
    assert list(platform.values()) == [typed, "1.12", typed, typed]
    assert rows["bob"]["status"].endswith(f"the platform has its own grade, {typed}")


@pytest.mark.parametrize("gives_old_export", [False, True])
def test_late_work_does_not_overwrite_a_grade_typed_in_canvas_since_the_export(
    room, tmp_path, capsys, gives_old_export
):
    export, gradebook = tmp_path / "grades.csv", room.course.gradebook("02-brakes")
    listed = CANVAS.replace("Week 1", "02-brakes").replace("7.00", "")

    def hand_in_and_mark(student_id, class_list):
        room.hand_in(f"{student_id}.ipynb", room.notebook(student_id, "02-brakes"))
        room.mark()
        room.enter(student_id, {"ex-2-curve": "2", "ex-2-fan": "1"})
        room.mark(class_list=class_list)

    def imported():
        return [row["SIS User ID"] for row in room.table(gradebook)[1:]]

    export.write_text(listed)
    hand_in_and_mark("s001", export)
    assert imported() == ["S001"]
    # That is imported, and Ann's grade is then raised in Canvas.
    hand_in_and_mark("s002", export if gives_old_export else None)
    assert not gradebook.exists()
    assert "export the grades afresh" in capsys.readouterr().out.rpartition("Gradebook:")[2]
    export.write_text(listed.replace("ann,Bayes,", "ann,Bayes,4.00"))
    room.mark(class_list=export)
    assert imported() == ["S002"]


@pytest.mark.parametrize("name", ["typo.csv", ""])
def test_a_mistyped_class_list_is_named_before_anything_is_done(essays, tmp_path, name):
    with pytest.raises(CourseError, match=r"There is no file .* --class-list needs"):
        essays.mark(class_list=tmp_path / name)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t").replace("\n", "\r\n\r\n"),
        lambda text: f"Bayes, autumn term\n\n{text}",
        lambda text: "".join(f",{line},\n" for line in text.splitlines()),
    ],
)
def test_a_class_list_may_have_been_through_a_spreadsheet(tmp_path, resave):
    (tmp_path / "a.csv").write_text(MOODLE)
    (tmp_path / "b.csv").write_text(resave(MOODLE))
    assert read_class_list(tmp_path / "a.csv", "", ["s001"]) == read_class_list(
        tmp_path / "b.csv", "id number", []
    )


def test_a_class_list_may_be_a_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [("Name", "Number"), ("Ann", 4711), ("Bob", "0042")]:
        workbook.active.append(row)
    workbook.save(tmp_path / "class.xlsx")
    listed = read_class_list(tmp_path / "class.xlsx", "", ["0042"])
    assert {each: listed.name(each) for each in listed.ids} == {"4711": "Ann", "0042": "Bob"}


@pytest.mark.parametrize(
    ("text", "column", "said"),
    [
        (MOODLE, "Number", "no column 'Number'. Choose from 'First name'"),
        (MOODLE.replace("S001", "X"), "", "with --id-column"),
        (MOODLE.replace("S002", "s001"), "", "cell C3 repeats the ID"),
        ("S002\nS001\n", "", "has no headings"),
        ("", "", "a row of headings"),
    ],
)
def test_an_unclear_class_list_is_refused(tmp_path, text, column, said):
    (tmp_path / "class.csv").write_text(text)
    with pytest.raises(CourseError, match=said):
        read_class_list(tmp_path / "class.csv", column, ["s001"])
