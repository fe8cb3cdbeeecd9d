import unittest

from shop.prices import discounted


class Prices(unittest.TestCase):
    def test_a_tenth_off(self):
        self.assertEqual(discounted(200, 10), 180)

    def test_nothing_off(self):
        self.assertEqual(discounted(200, 0), 200)
