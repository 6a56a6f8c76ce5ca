"""Made-up rows with upstream's columns."""

import csv
import io
import json


def codeforces_row(contest, rating, **changes):
    row = {
        "contest_id": contest,
        "problem_index": "Z",
        "rating": rating,
        "problem_name": "Echo",
        "problem_main": "Repeat a number.",
        "problem_note": "",
        "input_spec": "A number.",
        "output_spec": "Print it.",
        "sample_inputs": ["1"],
        "sample_outputs": ["1"],
        "inputs": ["1\r\n", "2\r\n"],
        "answers": ["1\r\n", "2\r\n"],
    }
    for human in range(3):
        row |= {
            f"solution_{human}": "print(input())",
            f"outputs_{human}": changes.get("answers", ["1\n", "2 "]),
        }
    return row | changes


def arc_row(number, rating):
    choices = {"text": ["yes", "no"], "label": ["1", "2"]}
    return {"id": f"Q{number}", "question": "Is it?", "choices": choices, "answerKey": "2", "rating": rating}


def aime_row(number):
    return {"id": number, "problem": "Find n.", "answer": "025", "solution": "25"}


def coordination_csv():
    row = {"Game Description": "Rules.", "Game": "Maze"}
    for skill in ("EC", "TOM", "JP"):
        row |= {
            f"{skill} Question": "Where to?\nAvailable Actions: \nA. left\nB. right \nC. stay\n",
            f"{skill} Answer": "left or stay",
            f"{skill} Answer Ordinal": "A, C",
            f"{skill} Directive": f"Help with {skill}.",
        }
    out = io.StringIO()
    csv.writer(out).writerows([row.keys(), row.values()])
    return out.getvalue().encode()


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
