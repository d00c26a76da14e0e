import re
from pathlib import Path

import numpy as np
import pytest
from ga_problems.tsp import TSP

from ga_plugins import InputError

RECTANGLE = "0 0\n3 0\n3 4\n0 4\n"
DEGREES = [[10.5, 20.25], [-30.5, 40], [50, -60.75]]
SIGNED = "a,10.5,20.25\nb,-30.5,40\nc,50,-60.75\n"
DISTANCES = [[0, 2, 7], [2, 0, 6], [7, 6, 0]]


def read_cities(text, name="cities.csv", **parameters):
    Path(name).write_text(text, encoding="utf-8")
    return TSP(file=Path(name), **parameters).map


@pytest.mark.parametrize(
    "text",
    [
        "name,decimalLatitude,decimalLongitude\n" + SIGNED,
        "name,lat,lon\n-,-,-\n" + SIGNED,
        "name,GPS_LAT,GPS_LNG\n" + SIGNED,
        "Ort,Breitengrad,Längengrad\n" + SIGNED,
        "город,Широта,Долгота\n" + SIGNED,
        "n;Longitud;Latitud\na;20,25;10,5\nb;40;-30,5\nc;-60,75;50\n",
        "n,lat,NS,lon,EW\na,10.5,N,20.25,E\nb,30.5,S,40,E\nc,50,n,60.75,w\n",
        "n,lat,lon\na,10.5 N,20.25E\nb,30.5 S,40E\nc,50 N,60.75W\n",
        "n,lat,lon\na,10°30'N,20°15'00\"E\nb,30.5° S,40°E\nc,N 50°,60° 45′ W\n",
    ],
)
def test_degrees_are_read_with_their_signs(text):
    cities = read_cities(text)
    assert (cities.metric, cities.points.tolist()) == ("SPHERE", DEGREES)
    assert cities.labels == ["a", "b", "c"]


@pytest.mark.parametrize("header", ["nimi,leveys,pituus\n", ""])
def test_an_unclear_metric_must_be_given(header):
    with pytest.raises(InputError, match="metric='plane', metric='lat-lon'"):
        read_cities(header + SIGNED)
    for metric, expected in [
        ("plane", ("EXACT", DEGREES)),
        ("lat-lon", ("SPHERE", DEGREES)),
        ("lon-lat", ("SPHERE", np.fliplr(DEGREES).tolist())),
    ]:
        cities = read_cities(header + SIGNED, metric=metric)
        assert (cities.metric, cities.points.tolist()) == expected


def test_coordinates_beyond_the_range_of_degrees_are_planar():
    assert read_cities("a,b\n0,0\n300,0\n300,400\n").metric == "EXACT"


@pytest.mark.parametrize("position", range(4))
@pytest.mark.parametrize("name", ["Total", "Somme", "Mean"])
def test_a_city_may_have_the_name_of_a_total(name, position):
    names = ["a", "b", "c"]
    names.insert(position, name)
    rows = zip(names, ["1,1", "4,1", "4,5", "1,5"], strict=True)
    assert read_cities("n,x,y\n" + "".join(f"{n},{xy}\n" for n, xy in rows)).labels == names


def test_a_row_of_sums_is_no_city():
    assert read_cities("n,x,y\na,1,1\nb,4,1\nc,4,5\nTotal,9,7\n").labels == ["a", "b", "c"]


@pytest.mark.parametrize("name", ["cities.txt", "cities.tsp"])
@pytest.mark.parametrize(
    "title",
    ["4", "4 cities", "Four cities", "A tour of 4 towns", "Delivery route\n4", "Dimension: 4"],
)
def test_a_count_or_a_title_above_the_coordinates_is_skipped(title, name):
    cities = read_cities(f"{title}\n{RECTANGLE}", name)
    assert cities.compute_tour_lengths(np.array([[0, 1, 2, 3]])).tolist() == [14]
    assert cities.labels == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("A;B;C\n0;2;7\n2;0;6\n7;6;0\n", "ABC"),
        ("Distances\n\n,A,B,C\nA,0,2,7\nB,2,0,6\nC,7,6,0\n", "ABC"),
        ("A B C\nA 0 2 7\nB 2 0 6\nC 7 6 0\n", "ABC"),
        ("km,C,A,B\nA,7,999,2\nB,6,2,999\nC,999,7,6\n", "ABC"),
        (",A,B,C\nA,-,2,7\nB,2,-,6\nC,7,6,-\n", "ABC"),
        (",A,B,C\nA,0,,\nB,2,0,\nC,7,6,0\n", "ABC"),
        (",A,B,C\nA,0,2,7\nB,0,0,6\nC,0,0,0\n", "ABC"),
        ("C,B,A,,note\n7,2,0,A,p\n6,0,2,B,q\n0,6,7,C,r\n", "ABC"),
        ("3\n0 2 7\n2 0 6\n7 6 0\n", [1, 2, 3]),
        ("1,2,3\n0,2,7\n2,0,6\n7,6,0\n", [1, 2, 3]),
        (",0,1,2\n0,0,2,7\n1,2,0,6\n2,7,6,0\n", [0, 1, 2]),
    ],
)
def test_distance_matrices(text, names):
    cities = read_cities(text)
    assert (cities.labels, cities.matrix.tolist()) == (list(names), DISTANCES)


def test_an_asymmetric_matrix_has_a_row_for_each_origin():
    cities = read_cities("0,1,9\n9,0,1\n1,9,0\n")
    assert cities.compute_tour_lengths(np.array([[0, 1, 2], [2, 1, 0]])).tolist() == [3, 27]


@pytest.mark.parametrize(
    ("text", "parameters", "message"),
    [
        ("n,lat,lon\na,1,2 O\nb,3,4 W\nc,5,6 O\n", {}, "sign of 2 O on line 2"),
        ("n,lat,lon\na,1,2\nb,3,4\nc,95,6\n", {}, "within ±90, got '95' on line 4"),
        ("region,lat,lon\nNorth,1,2\nSouth,3,4\nSouth,5,6\n", {}, "hemispheres or regions"),
        ("n,x,y\na,1,2\nb,,\nc,5,6\nd,7,7\n", {}, "'b' on line 3 has no coordinates"),
        ("n,lat,lon\n" + SIGNED, {"metric": "lon-lat"}, "contradicts the order"),
        ("A,B,C\n0,2,-7\n2,0,6\n7,6,0\n", {}, "got '-7' on line 2, column 'C'"),
        ("A,B,C\n0,2,7\n2,0,6\n7,6,0\n1,1,1\n", {}, "A distance matrix needs one row"),
        (",A,B\nA,0,2\nB,2,0\nC,700,6\n", {}, "got 3 rows and 2 columns"),
        (",A,B,C\nA,,,\nB,3,,\nC,5,4,\n", {}, "with 0 on its diagonal"),
        ("NODE_COORD_SECTION\n", {"metric": "plane"}, "requires a table of coordinates"),
    ],
)
def test_ambiguous_and_invalid_tables_are_refused(text, parameters, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_cities(text, **parameters)
