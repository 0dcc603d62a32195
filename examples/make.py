"""Simulate the example data: `python examples/make.py` writes the CSV files beside this script."""

import csv
from pathlib import Path

import numpy as np
from numpy.random import RandomState  # unlike Generator's, its streams never change between releases


def people(random: RandomState, size: int = 60) -> dict[str, np.ndarray]:
    """A straight line with normal noise."""
    male = random.random_sample(size) < 0.5
    height = random.normal(158 + 13 * male, 6).round(1)
    age = random.randint(20, 70, size)
    weight = random.normal(-62 + 0.7 * height + 3 * male + 0.12 * age, 4).round(1)
    return {"height": height, "weight": weight, "sex": np.where(male, "male", "female"), "age": age}


def exam(random: RandomState, size: int = 120) -> dict[str, np.ndarray]:
    """A logistic curve."""
    hours = random.uniform(0, 10, size).round(1)
    course = random.randint(0, 3, size)
    log_odds = -3.5 + 0.7 * hours + np.array([0, 0.8, -0.6])[course]
    passed = random.random_sample(size) < 1 / (1 + np.exp(-log_odds))
    return {
        "hours": hours,
        "course": np.array(["day", "evening", "online"])[course],
        "result": np.where(passed, "pass", "fail"),
    }


def in_japanese(students: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The same students, under Japanese names."""
    word = np.vectorize(
        {"day": "昼間", "evening": "夜間", "online": "通信", "pass": "合格", "fail": "不合格"}.get
    )
    return {"勉強時間": students["hours"], "課程": word(students["course"]), "合否": word(students["result"])}


def accidents(random: RandomState, size: int = 90) -> dict[str, np.ndarray]:
    """Poisson counts whose rate has a gamma factor of its own at each junction, and so is overdispersed."""
    district = np.arange(size) * 3 // size
    years = random.randint(1, 11, size)
    traffic = random.lognormal(np.log(10), 0.5, size).round(1)
    rate = np.array([2.0, 1.0, 1.4])[district] * (traffic / 10) ** 0.6 * random.gamma(4, 1 / 4, size)
    return {
        "district": np.array(["central", "north", "south"])[district],
        "traffic": traffic,
        "years": years,
        "accidents": random.poisson(rate * years),
    }


def survey(random: RandomState, size: int = 300) -> dict[str, np.ndarray]:
    """A rating with proportional odds, a choice among three, and Poisson counts with extra zeros."""
    age = random.randint(20, 70, size)
    member = random.random_sample(size) < 0.4
    liking = random.logistic(0.04 * (age - 45) + member)
    utility = np.outer(age - 45, [0, 0.05, -0.03]) + random.gumbel(size=(size, 3))
    stays_away = random.random_sample(size) < 1 / (1 + np.exp(0.8 - 0.05 * (age - 45)))
    return {
        "age": age,
        "member": np.where(member, "yes", "no"),
        "rating": np.array(["low", "mid", "high"])[np.digitize(liking, [-0.6, 1])],
        "travel": np.array(["bus", "car", "walk"])[utility.argmax(axis=1)],
        "visits": random.poisson(np.exp(0.8 + 0.6 * member)) * ~stays_away,
    }


def write(path: Path, columns: dict[str, np.ndarray], encoding: str = "utf-8", line_end: str = "\n") -> None:
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, lineterminator=line_end).writerows([columns, *zip(*columns.values(), strict=True)])


if __name__ == "__main__":
    folder, students = Path(__file__).parent, exam(RandomState(2))
    write(folder / "people.csv", people(RandomState(1)))
    write(folder / "exam.csv", students)
    write(folder / "exam_ja.csv", in_japanese(students), "cp932", "\r\n")
    write(folder / "accidents.csv", accidents(RandomState(3)))
    write(folder / "survey.csv", survey(RandomState(4)))
