site_name: Arboretum
theme:
  name: material
  font: false
  features: [navigation.footer, search.highlight]
