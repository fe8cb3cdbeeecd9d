import csv

from shop.prices import fmt

with open("data/stock.csv") as file:
    total = sum(int(row["count"]) * int(row["pence"]) for row in csv.DictReader(file))
print("Total value:", fmt(total))
