module example.com/cache-operator
