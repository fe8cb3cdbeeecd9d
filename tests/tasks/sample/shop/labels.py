import csv

with open("data/stock.csv") as file:
    for row in csv.DictReader(file):
        print(row["name"].upper())
